import base64
import hashlib
import json

import pytest
from kagglehub import clients
from kagglesdk import kaggle_http_client

from ganline.config.errors import UserError
from tests.data.factories import crop_source, make_png, make_zip, read_files
from tests.data.mock_server import TRANSIENT_FAULTS, WEB_PAGE, Response, make_file_response, reverse_body, truncate_body

ARCHIVE = make_zip({f"train/{name}/{n}.png": make_png([n, len(name)]) for name in ("happy", "sad") for n in range(20)})
SETTINGS = {"source": "kaggle", "dataset": "ann/faces"}


@pytest.fixture
def site(server, monkeypatch, tmp_path):
    """Kaggle's real client, pointed at a server that implements its protocol."""

    def respond(request):
        if request.path == "/storage/archive.zip":
            md5 = base64.b64encode(hashlib.md5(ARCHIVE).digest()).decode()
            return make_file_response(request, ARCHIVE, {"X-Goog-Hash": f"md5={md5}"})
        if request.headers.get("authorization") != "Bearer TOKEN":
            return Response({"code": 403, "message": f"Refused {request.headers.get('authorization')}"})
        if request.path.endswith("/GetDataset"):
            return Response({"currentVersionNumber": 3})
        return Response(status=302, headers={"Location": f"{server.url}/storage/archive.zip?Signature=SIGNED"})

    server.respond = respond
    monkeypatch.setattr(kaggle_http_client, "get_endpoint", lambda _: server.url)
    monkeypatch.setattr(clients, "get_user_agent", lambda: "test")  # it searches every loaded module for each frame
    monkeypatch.setenv("KAGGLEHUB_CACHE", str(tmp_path / "kaggle"))
    monkeypatch.setenv("KAGGLE_API_TOKEN", "TOKEN")
    for name in ("DISABLE_COLAB_CACHE", "DISABLE_KAGGLE_CACHE"):
        monkeypatch.setenv(name, "true")
    return server


def test_version_is_fetched_as_one_zip_with_credits(site, fetch_raw):
    raw = fetch_raw(**SETTINGS, version=2, licence="ODbL")
    assert json.loads(site.requests[0].body)["datasetVersionNumber"] == 2
    assert set(read_files(raw)) == {"data.zip", "credits.csv"}
    assert read_files(fetch_raw("again", **SETTINGS, version=2, licence="ODbL")) == read_files(raw)
    rows = crop_source(raw, layout="fer2013").rows
    assert len(rows) == 40
    assert rows[0][4:7] == ("https://www.kaggle.com/datasets/ann/faces/versions/2", "ann", "ODbL")


FAULTS = [
    ("/GetDataset", fault) for fault in (*TRANSIENT_FAULTS.values(), WEB_PAGE, Response({"code": 503, "message": ""}))
]
FAULTS += [
    ("/storage", fault)
    for fault in (Response(status=429), Response(status=500), truncate_body(900), reverse_body, WEB_PAGE)
]


@pytest.mark.parametrize(("pattern", "fault"), FAULTS)
def test_transient_faults_do_not_change_output(site, fetch_raw, pattern, fault):
    site.fail(pattern, fault)
    assert len(crop_source(fetch_raw(**SETTINGS)).rows) == 40


def test_a_checksum_that_stays_wrong_is_an_error(site, fetch_raw):
    site.fail("/storage", *[reverse_body] * 6)
    with pytest.raises(UserError, match="checksum"):
        fetch_raw(**SETTINGS)


def test_a_refused_key_is_not_shown(site, fetch_raw, monkeypatch, capsys):
    monkeypatch.setenv("KAGGLE_API_TOKEN", "WRONGKEY")
    with pytest.raises(UserError, match="set KAGGLE_API_TOKEN") as error:
        fetch_raw(**SETTINGS)
    assert "WRONGKEY" not in f"{error.value} {capsys.readouterr()}"
