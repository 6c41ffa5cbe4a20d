import bz2
import gzip
import hashlib
import random

import pytest

from ganline.config.errors import UserError
from ganline.io.downloads import download_file
from tests.data.mock_server import (  # noqa: F401
    TRANSIENT_FAULTS,
    WEB_PAGE,
    Response,
    make_file_response,
    reverse_body,
    server,
    truncate_body,
)

CONTENT = random.Random(0).randbytes(1 << 20)
SHA = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def site(server):  # noqa: F811
    server.respond = lambda request: make_file_response(request, CONTENT)
    return server


@pytest.mark.parametrize("fault", TRANSIENT_FAULTS)
def test_transient_fault_is_retried_and_result_is_cached(site, fault):
    site.fail("/f", TRANSIENT_FAULTS[fault])
    assert download_file(f"{site.url}/f", SHA).read_bytes() == CONTENT
    assert download_file(f"{site.url}/f", SHA.upper()).read_bytes() == CONTENT
    assert len(site.requests) == 2


def test_retry_after_is_obeyed(site):
    site.fail("/f", Response(status=429, headers={"Retry-After": "90"}), Response(status=502))
    download_file(f"{site.url}/f", SHA)
    assert site.delays == [90, 2]


def test_interrupted_download_resumes_while_it_progresses(site):
    site.fail("/f", *[truncate_body(1 << 16)] * 9)
    assert download_file(f"{site.url}/f", SHA).read_bytes() == CONTENT
    assert site.requests[-1].headers["range"] == f"bytes={9 << 16}-"


def test_a_server_without_ranges_starts_again(site):
    site.respond = lambda request: Response(CONTENT)
    site.fail("/f", truncate_body(1 << 18))
    assert download_file(f"{site.url}/f", SHA).read_bytes() == CONTENT


@pytest.mark.parametrize("is_corrupt", [False, True])
def test_later_run_resumes_and_recovers_from_corrupt_prefix(site, is_corrupt):
    site.fail(
        "/f",
        lambda response: truncate_body(1 << 18)(reverse_body(response) if is_corrupt else response),
        *[Response(status=500)] * 5,
    )
    with pytest.raises(UserError, match=r"failed 6 times \(HTTP 500\)"):
        download_file(f"{site.url}/f", SHA)
    assert download_file(f"{site.url}/f", SHA).read_bytes() == CONTENT
    assert [request.headers.get("range") for request in site.requests[6:]] == ["bytes=262144-", None][: 1 + is_corrupt]


@pytest.mark.parametrize(
    ("fault", "message"),
    [(reverse_body, "has the checksum"), (WEB_PAGE, "a web page"), (Response(status=404), "HTTP 404")],
)
def test_invalid_response_is_reported_without_url_query(site, fault, message):
    site.fail("/f", fault)
    with pytest.raises(UserError, match=message) as error:
        download_file(f"{site.url}/f?token=SECRET", SHA)
    assert "SECRET" not in str(error.value)
    assert download_file(f"{site.url}/f", SHA).read_bytes() == CONTENT


def test_an_unknown_checksum_is_shown_and_costs_no_second_download(site):
    with pytest.raises(UserError, match=SHA):
        download_file(f"{site.url}/f", "unknown")
    assert download_file(f"{site.url}/f", SHA).read_bytes() == CONTENT
    assert len(site.requests) == 1


def test_damaged_cache_entry_is_downloaded_again(site):
    download_file(f"{site.url}/f", SHA).write_bytes(b"oops")
    assert download_file(f"{site.url}/f", SHA).read_bytes() == CONTENT


def test_the_checksum_may_be_of_the_unpacked_file(site):
    site.respond = lambda request: Response(bz2.compress(CONTENT))
    assert download_file(f"{site.url}/f.bz2", SHA, bz2.decompress).read_bytes() == CONTENT


GZIPPED = gzip.compress(CONTENT)


@pytest.mark.parametrize(
    ("name", "body", "expected"),
    [("f.tar.gz", GZIPPED, GZIPPED), ("f.tgz", gzip.compress(GZIPPED), GZIPPED), ("f.csv", GZIPPED, CONTENT)],
    ids=["header describes the file", "compressed twice", "compressed in transit"],
)
def test_gzip_content_encoding_gives_the_published_file(site, name, body, expected):
    site.respond = lambda request: make_file_response(request, body, {"Content-Encoding": "gzip"})
    site.fail("/f", truncate_body(1 << 18))
    sha256 = hashlib.sha256(expected).hexdigest()
    assert download_file(f"{site.url}/{name}", sha256).read_bytes() == expected
    assert site.requests[-1].headers["range"] == f"bytes={1 << 18}-"
    with pytest.raises(UserError, match=sha256):
        download_file(f"{site.url}/{name}", "unknown")


@pytest.mark.parametrize(("name", "expected"), [("get", GZIPPED), ("f.tar.gz", CONTENT)], ids=["raw", "decoded"])
def test_checksum_decides_gzip_decoding_before_the_name(site, name, expected):
    site.respond = lambda request: Response(GZIPPED, headers={"Content-Encoding": "gzip"})
    assert download_file(f"{site.url}/{name}", hashlib.sha256(expected).hexdigest()).read_bytes() == expected
