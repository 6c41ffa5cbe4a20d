import hashlib

import pytest

from ganline.config.errors import UserError
from tests.data.factories import crop_source, make_png, make_tar, make_zip, read_files
from tests.data.mock_server import WEB_PAGE, Response, make_file_response, reverse_body, truncate_body

FILES = {"a.png": make_png(0), "b.png": make_png(1)}


def serve_file(server, content, path):
    server.respond = lambda request: make_file_response(request, content)
    return {"source": "url", "url": server.url + path, "sha256": hashlib.sha256(content).hexdigest()}


@pytest.mark.parametrize(
    ("make_archive", "path"),
    [(make_zip, "/my%20set.zip"), (make_zip, "/get?key=SECRET"), (make_tar, "/get"), (make_tar, "/..%2F..%2Fx.tgz")],
)
def test_archive_is_fetched_with_its_credit(server, fetch_raw, make_archive, path):
    server.fail("GET", Response(status=429), Response(status=503), truncate_body(50))
    raw = fetch_raw(**serve_file(server, make_archive(FILES), path), licence="CC0")
    assert [(row.id, row.licence) for row in crop_source(raw).rows] == [("a", "CC0"), ("b", "CC0")]
    assert b"SECRET" not in read_files(raw)["credits.csv"]


@pytest.mark.parametrize("fault", [reverse_body, WEB_PAGE])
def test_a_failed_download_leaves_no_output(server, fetch_raw, tmp_path, fault):
    server.fail("GET", fault)
    with pytest.raises(UserError, match=r"checksum|web page"):
        fetch_raw(**serve_file(server, make_zip(FILES), "/x.zip"))
    assert not list((tmp_path / "raw").iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": "url", "url": "http://127.0.0.1/x"}, "needs sha256"),
        ({"source": "url", "url": "/home/x.zip", "sha256": "unknown"}, "For a local file"),
        ({"source": "url", "url": "http://me:SECRET@127.0.0.1/x", "sha256": "unknown"}, "must not hold a password"),
        ({"source": "flickr", "text": "a", "api_key": "SECRET"}, "unknown key"),
        ({"source": "kaggle", "dataset": "a/b", "revision": "x"}, "does not use revision"),
        ({"source": "huggingface", "dataset": "b"}, "owner/name"),
    ],
)
def test_invalid_settings_are_reported_without_credentials(fetch_raw, settings, message):
    with pytest.raises(UserError, match=message) as error:
        fetch_raw(**settings)
    assert "SECRET" not in str(error.value)
