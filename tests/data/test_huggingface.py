import hashlib
import io
import json

import huggingface_hub.constants  # noqa: F401  # it reads HF_ENDPOINT once, and must not keep the mock's
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ganline.config.errors import UserError
from tests.data.factories import crop_source, make_png, make_zip, read_files
from tests.data.mock_server import TRANSIENT_FAULTS, WEB_PAGE, Response, make_file_response, reverse_body

COMMIT = "c" * 40
PAGE_SIZE = 10
CLASS_LABEL = {"_type": "ClassLabel", "names": ["cat", "dog"]}
SETTINGS = {"source": "huggingface", "dataset": "ann/faces"}


def make_tree_entry(name, content):
    git_hash = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    entry = {"type": "file", "path": name, "size": len(content), "oid": git_hash}
    lfs = {"size": len(content), "oid": hashlib.sha256(content).hexdigest(), "pointerSize": 130}
    return entry if name.endswith(".png") else entry | {"lfs": lfs}


def make_tree_page(server, request):
    assert request.query["recursive"].lower() == "true"
    entries = [{"type": "directory", "path": "images", "oid": "0"}]
    entries += [make_tree_entry(*file) for file in server.files.items()]
    start = int(request.query.get("cursor", 0))
    link = f'<{server.url}{request.path}?recursive=true&cursor={start + PAGE_SIZE}>; rel="next"'
    headers = {"Link": link} if start + PAGE_SIZE < len(entries) else {}
    return Response(json.dumps(entries[start : start + PAGE_SIZE]).encode(), headers=headers)


def make_parquet(rows, features):
    buffer, metadata = io.BytesIO(), {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(rows).replace_schema_metadata(metadata), buffer)
    return buffer.getvalue()


def make_image_cell(seed):
    return {"bytes": make_png(seed), "path": None}


@pytest.fixture
def site(server, monkeypatch):
    """The Hub's real client, pointed at a server that implements its protocol."""

    def respond(request):
        if request.headers.get("authorization") != "Bearer hf_TOKEN":
            return Response({"error": "Repository not found"}, 401, {"X-Error-Code": "RepoNotFound"})
        if request.path == "/api/datasets/ann/faces/revision/main":
            siblings = [{"rfilename": name} for name in server.files][:PAGE_SIZE]  # truncated, as on the Hub
            return Response(
                {"id": "ann/faces", "sha": COMMIT, "cardData": {"license": "cc0-1.0"}, "siblings": siblings}
            )
        if request.path == f"/api/datasets/ann/faces/tree/{COMMIT}":
            return make_tree_page(server, request)
        if content := server.files.get(request.path.removeprefix(f"/datasets/ann/faces/resolve/{COMMIT}/")):
            tag = hashlib.sha256(content).hexdigest()
            return make_file_response(request, content, {"X-Repo-Commit": COMMIT, "ETag": f'"{tag}"'})
        return Response(status=404, headers={"X-Error-Code": "RevisionNotFound"})

    server.respond = respond
    server.files = {"README.md": b"hello", "data.zip": make_zip({"a.png": make_png(0), "b.png": make_png(1)})}
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_TOKEN", "hf_TOKEN")
    return server


def test_archive_is_fetched_with_commit_and_licence(site, fetch_raw):
    raw = fetch_raw(**SETTINGS)
    assert read_files(raw)["data.zip"] == site.files["data.zip"]
    assert crop_source(raw).rows[0][4:7] == (
        f"https://huggingface.co/datasets/ann/faces/tree/{COMMIT}",
        "ann",
        "cc0-1.0",
    )


def test_all_listing_pages_are_filtered_and_packed(site, fetch_raw):
    site.files |= {f"images/{index}.png": make_png(index) for index in range(35)}
    raw = fetch_raw(**SETTINGS, include=["images/*"])
    assert set(read_files(raw)) == {"data.zip", "credits.csv"}
    assert len(crop_source(raw).rows) == 35
    assert not any(request.path.endswith("data.zip") for request in site.requests)


@pytest.mark.parametrize(
    "names",
    [
        ("data/train-00000-of-00002", "data/train-00001-of-00002", "data/test-00000-of-00001"),
        ("data/train-00000-of-00001", "data/extra-00000-of-00001", "data/test-00000-of-00001"),
        ("train_0", "train_1", "test_0"),
        ("default/partial-train/0000", "default/train/part-1", "default/test/0000"),
    ],
)
def test_parquet_names_give_splits_and_never_classes(site, fetch_raw, names):
    site.files = {
        f"{name}.parquet": make_parquet(
            [{"image": make_image_cell(seed), "label": seed % 2} for seed in seeds], {"label": CLASS_LABEL}
        )
        for name, seeds in zip(names, ([0, 1], [2], [3]), strict=True)
    }
    result = crop_source(fetch_raw(**SETTINGS), layout="labelled")
    assert result.counts["classes"] == {"cat": {"train": 2}, "dog": {"test": 1, "train": 1}}


@pytest.mark.parametrize(
    ("feature", "values"),
    [
        ([CLASS_LABEL], [[0], [1]]),
        ({"_type": "Sequence", "feature": CLASS_LABEL}, [[0], [1]]),
        ({"_type": "Value", "dtype": "string"}, ["cat", "dog"]),
    ],
)
def test_list_valued_features_are_read(site, fetch_raw, feature, values):
    features = {"boxes": [{"x": {"_type": "Value"}}], "images": [{"_type": "Image"}], "label": feature}
    rows = [
        {"boxes": [{"x": 1}], "images": [make_image_cell([index, view]) for view in (0, 1)], "label": value}
        for index, value in enumerate(values)
    ]
    site.files = {"shard.parquet": make_parquet(rows, features)}
    rows = crop_source(fetch_raw(**SETTINGS), layout="labelled").rows
    assert [row.label for row in rows] == ["cat", "cat", "dog", "dog"]


def test_failing_listing_page_is_an_error_and_not_a_partial_fetch(site, fetch_raw):
    site.files |= {f"{index}.png": make_png(index) for index in range(PAGE_SIZE)}
    respond = site.respond
    site.respond = lambda request: Response(status=500) if "cursor" in request.query else respond(request)
    with pytest.raises(UserError, match="HTTP 500"):
        fetch_raw(**SETTINGS)


FAULTS = [
    (path, fault)
    for path in ("/revision/", "/tree/")
    for fault in (*TRANSIENT_FAULTS.values(), WEB_PAGE, Response({"error": "Later"}))
]
FAULTS += [("GET /datasets", fault) for fault in (*TRANSIENT_FAULTS.values(), reverse_body, WEB_PAGE)]
FAULTS += [("HEAD /datasets", fault) for fault in (Response(status=429), Response(status=500), WEB_PAGE)]


@pytest.mark.parametrize(("pattern", "fault"), FAULTS)
def test_transient_faults_do_not_change_output(site, fetch_raw, pattern, fault):
    site.fail(pattern, fault)
    assert read_files(fetch_raw(**SETTINGS))["data.zip"] == site.files["data.zip"]


def test_permanent_faults_are_reported_without_the_token(site, fetch_raw, monkeypatch, capsys):
    site.fail("GET /datasets", *[reverse_body] * 6)
    for settings, message in (
        ({}, "checksum"),
        ({"revision": "v9"}, "no such revision"),
        ({"include": ["x"]}, "include"),
    ):
        with pytest.raises(UserError, match=message):
            fetch_raw(**SETTINGS, **settings)
    monkeypatch.setenv("HF_TOKEN", "hf_WRONG")
    with pytest.raises(UserError, match="set HF_TOKEN") as error:
        fetch_raw(**SETTINGS)
    assert "hf_WRONG" not in f"{error.value} {capsys.readouterr()}"
