import math

import pytest

from ganline.config.errors import UserError
from ganline.data.sources import flickr
from ganline.data.sources.config import FetchConfig
from tests.data.factories import crop_source, make_png, read_files
from tests.data.mock_server import TRANSIENT_FAULTS, WEB_PAGE, Response

KEY = "0123456789abcdef"
SEARCH = {"source": "flickr", "text": "landscape", "count": 5}
LICENCES = [{"id": 0, "name": "All Rights Reserved"}, {"id": "4", "name": "CC BY 2.0"}]


def make_photo(server, index):
    owner = {"owner": f"{index}@N01", "ownername": f"=Ann {index}", "license": "0" if index % 10 == 3 else "4"}
    return {"id": str(index), "url_c": f"{server.url}/photos/{index}.jpg", **owner}


@pytest.fixture
def site(server, monkeypatch):
    """9,000 photos, uploaded a day apart. It ignores the licence filter, and repeats its pages past 4,000."""

    def respond(request):
        query = request.query
        if request.path.startswith("/photos/"):
            return Response(make_png(int(request.path[8:-4])))
        if query["api_key"] != KEY:
            return Response({"stat": "fail", "code": 100, "message": f"Invalid API Key {query['api_key']}"})
        if query["method"] == "flickr.photos.licenses.getInfo":
            return Response({"licenses": {"license": LICENCES}, "stat": "ok"})
        first, last, size = (int(query[key]) for key in ("min_upload_date", "max_upload_date", "per_page"))
        found = [index for index in range(server.total) if first <= 1_000_000_000 + index * 86400 <= last]
        start = min((int(query["page"]) - 1) * size, 4000 - size)
        start = 0 if len(found) == server.repeating_total else start
        page = [make_photo(server, index) for index in found[start : start + size]]
        return Response({"photos": {"pages": math.ceil(len(found) / size), "photo": page}, "stat": "ok"})

    server.respond, server.total, server.repeating_total = respond, 9000, None
    monkeypatch.setenv("FLICKR_ENDPOINT", f"{server.url}/rest")
    monkeypatch.setenv("FLICKR_API_KEY", KEY)
    return server


def read_ids(raw):
    return [row.id for row in crop_source(raw).rows]


@pytest.mark.parametrize(("total", "repeating_total"), [(9000, None), (1200, 1200)])
def test_paging_finds_every_photo_once_past_the_limit_and_past_repeated_pages(site, total, repeating_total):
    site.total, site.repeating_total = total, repeating_total
    found = [int(photo["id"]) for photo in flickr.search_photos(flickr.FlickrClient(), FetchConfig(**SEARCH))]
    assert sorted(found) == [index for index in range(total) if index % 10 != 3]


def test_calls_are_a_second_apart(site, monkeypatch):
    monkeypatch.setattr(flickr.time, "monotonic", lambda: sum(site.delays))
    site.total = 1500
    list(flickr.search_photos(flickr.FlickrClient(), FetchConfig(**SEARCH)))
    assert site.delays == [0, 1, 1]


def test_photos_keep_credits_and_are_cached(site, fetch_raw):
    raw = fetch_raw(**SEARCH)
    rows = crop_source(raw).rows
    assert [row.id for row in rows] == ["0", "1", "2", "4", "5"]
    assert rows[1][4:7] == ("https://www.flickr.com/photos/1@N01/1", "=Ann 1", "CC BY 2.0")
    assert b",'=Ann 1," in read_files(raw)["credits.csv"]
    assert read_files(fetch_raw("again", **SEARCH)) == read_files(raw)
    assert sum(request.path.startswith("/photos") for request in site.requests) == 5
    assert not any(KEY.encode() in content for content in read_files(raw).values())


def test_date_limits_search_and_shortfall_is_logged(site, fetch_raw, caplog):
    assert read_ids(fetch_raw(**SEARCH, uploaded_before="2001-09-11")) == ["0", "1"]
    assert "only 2 of the 5" in caplog.text


FAULTS = TRANSIENT_FAULTS | {
    "web page": WEB_PAGE,
    "as 200": Response({"stat": "fail", "code": 105, "message": "Later"}),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_transient_faults_do_not_change_output(site, fetch_raw, fault):
    site.fail("/rest", FAULTS[fault], lambda response: response, FAULTS[fault])
    site.fail("/photos/1.jpg", FAULTS[fault])
    assert read_ids(fetch_raw(**SEARCH)) == ["0", "1", "2", "4", "5"]


def test_withdrawn_photos_are_replaced(site, fetch_raw, caplog):
    site.fail("/photos/0.jpg", Response(status=410))
    site.fail("/photos/1.jpg", Response(status=302, headers={"Location": "/photos/99.jpg?photo_unavailable"}))
    assert read_ids(fetch_raw(**SEARCH)) == ["2", "4", "5", "6", "7"]
    assert "skipped photo 1: it has been withdrawn" in caplog.text


def test_a_photo_server_that_is_down_stops_the_run(site, fetch_raw):
    respond = site.respond
    site.respond = lambda request: Response(status=502) if "/photos" in request.path else respond(request)
    with pytest.raises(UserError, match="16 Flickr photos in a row failed"):
        fetch_raw(**SEARCH)


@pytest.mark.parametrize(
    ("key", "faults", "message"),
    [("", 0, "set FLICKR_API_KEY"), ("WRONGKEY", 0, "error 100"), (KEY, 6, "the connection failed")],
)
def test_errors_never_show_the_key(site, fetch_raw, monkeypatch, capsys, key, faults, message):
    monkeypatch.setenv("FLICKR_API_KEY", key)
    site.fail("/rest", *[TRANSIENT_FAULTS["cut"]] * faults)
    with pytest.raises(UserError, match=message) as error:
        fetch_raw(**SEARCH)
    assert (key or KEY) not in f"{error.value} {error.value.__context__} {capsys.readouterr()}"


def block_photos(site, is_blocked):
    respond = site.respond
    site.respond = lambda request: (
        Response(status=403) if "/photos" in request.path and is_blocked(int(request.path[8:-4])) else respond(request)
    )


@pytest.mark.parametrize(("total", "message"), [(200, "in a row failed, after 27"), (40, "sent 27 of 200")])
def test_blocked_fetch_fails_without_output(site, fetch_raw, tmp_path, total, message):
    site.total = total
    block_photos(site, lambda index: index >= 30)
    with pytest.raises(UserError, match=message):
        fetch_raw(**SEARCH | {"count": 200})
    assert not list((tmp_path / "raw").iterdir())


def test_one_forbidden_photo_is_replaced_and_requests_identify_ganline(site, fetch_raw):
    block_photos(site, lambda index: index == 1)
    assert read_ids(fetch_raw(**SEARCH)) == ["0", "2", "4", "5", "6"]
    assert all(request.headers["user-agent"].startswith("ganline") for request in site.requests)


def test_backoff_of_one_download_delays_later_downloads(site, fetch_raw, monkeypatch):
    monkeypatch.setattr(flickr.time, "monotonic", lambda: 0)
    monkeypatch.setattr(flickr, "DOWNLOAD_THREADS", 1)
    site.fail("/photos/0.jpg", Response(status=403, headers={"Retry-After": "70"}))
    fetch_raw(**SEARCH)
    assert site.delays.count(70) == 5  # the retry, and the four other photos
