"""Photos from a Flickr search, each with its owner, licence and URL."""

import calendar
import functools
import hashlib
import itertools
import logging
import math
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import requests
from tqdm import tqdm

from ganline.config.errors import UserError
from ganline.data.credits import Credit, write_credits
from ganline.data.sources.config import FetchConfig
from ganline.data.sources.pack import ARCHIVE_STEM, pack_files
from ganline.io.downloads import (
    HEADERS,
    TIMEOUT_S,
    PermanentHTTPError,
    RetryableError,
    SharedBackoff,
    call_with_retries,
    check_status,
    parse_retry_after,
)
from ganline.io.files import get_cache_directory, write_file_atomically
from ganline.io.images import InvalidImageError, decode_image
from ganline.io.threads import map_in_threads

logger = logging.getLogger(__name__)

ENDPOINT = "https://api.flickr.com/services/rest/"
CALL_INTERVAL_S = 1.0  # Flickr allows 3,600 calls an hour
PER_PAGE, MAX_RESULTS = 500, 4000  # past these results, a search repeats its pages
SIZES = ("url_l", "url_c", "url_z")  # 1024, 800 and 640 pixels; larger ones are often withheld
TRANSIENT_ERROR_CODES, INVALID_KEY_CODE = (0, 10, 105, 106, 201), 100
MAX_CONSECUTIVE_FAILURES = 16
DOWNLOAD_THREADS = 8


class FlickrClient:
    def __init__(self) -> None:
        self._key = os.environ.get("FLICKR_API_KEY", "").strip()
        self._next_call = 0.0
        if not self._key:
            raise UserError(
                "Flickr needs a key. Get one at flickr.com/services/api/keys and set FLICKR_API_KEY in the "
                "environment, or fetch photos without a key, as docs/data.md shows."
            )

    def _send_request(self, query: dict[str, Any], result_key: str) -> dict[str, Any]:
        time.sleep(max(0, self._next_call - time.monotonic()))
        self._next_call = time.monotonic() + CALL_INTERVAL_S
        query = query | {"api_key": self._key, "format": "json", "nojsoncallback": 1}
        response = requests.get(os.environ.get("FLICKR_ENDPOINT", ENDPOINT), query, headers=HEADERS, timeout=TIMEOUT_S)
        check_status("Flickr", response.status_code, response.headers)
        body = response.json()
        if result_key in body:
            return body[result_key]
        code, message = int(body.get("code", 0)), str(body.get("message", "")).replace(self._key, "…")
        if code in TRANSIENT_ERROR_CODES:  # errors arrive as HTTP 200
            raise RetryableError(f"error {code}: {message}")
        remedy = "Check FLICKR_API_KEY." if code == INVALID_KEY_CODE else "Check the search's settings."
        raise UserError(f"Flickr returned error {code}: {message}. {remedy}")

    def call_method(self, method: str, result_key: str, **query: Any) -> dict[str, Any]:
        return call_with_retries(
            "Flickr", lambda: self._send_request({"method": f"flickr.photos.{method}", **query}, result_key)
        )


def search_photos(client: FlickrClient, config: FetchConfig) -> Iterator[dict[str, Any]]:
    """Yield each photo once, by relevance. An upload date range with too many results is bisected."""
    query = {"text": config.text, "license": ",".join(map(str, config.licences)), "sort": "relevance"}
    query |= {"media": "photos", "content_types": "0", "extras": ",".join(("license", "owner_name", *SIZES))}
    before = config.uploaded_before
    date_ranges = deque([(1, calendar.timegm(before.timetuple()) - 1 if before else int(time.time()))])
    seen = set()
    while date_ranges:
        first, last = date_ranges.popleft()
        dates, range_ids, has_more = {"min_upload_date": first, "max_upload_date": last}, set[str](), False
        for page in range(1, math.ceil(MAX_RESULTS / PER_PAGE) + 1):
            found = client.call_method("search", "photos", **query, **dates, per_page=PER_PAGE, page=page)
            ids = {photo["id"] for photo in found["photo"]}
            has_more |= bool(ids & range_ids)  # a duplicate has displaced another result
            range_ids |= ids
            for photo in found["photo"]:
                if photo["id"] not in seen and int(photo.get("license", -1)) in config.licences:
                    seen.add(photo["id"])
                    yield photo
            if page >= int(found["pages"]):
                break
        else:
            has_more = bool(range_ids)
        if has_more and first < last:
            date_ranges += [((first + last) // 2 + 1, last), (first, (first + last) // 2)]


def _request_image(url: str, backoff: SharedBackoff) -> bytes:
    backoff.wait()
    response = requests.get(url, headers=HEADERS, timeout=TIMEOUT_S)
    if response.status_code in (404, 410) or "photo_unavailable" in response.url:  # or a placeholder image
        raise PermanentHTTPError("it has been withdrawn")
    if not response.ok:  # the image host throttles with 403 as well as with 429
        raise RetryableError(f"HTTP {response.status_code}", parse_retry_after(response.headers))
    try:
        decode_image(response.content)
    except InvalidImageError as reason:
        raise RetryableError(str(reason)) from None
    return response.content


def _download_photo(photo: dict[str, Any], backoff: SharedBackoff) -> Path | UserError:
    """The file is cached, so that an interrupted fetch resumes."""
    if not (url := next((photo[size] for size in SIZES if size in photo), "")):
        return PermanentHTTPError("it is not offered at 640 pixels or more")
    path = get_cache_directory() / "flickr" / hashlib.sha256(url.encode()).hexdigest()
    try:
        if not path.exists():
            content = call_with_retries("its download", lambda: _request_image(url, backoff), delay=backoff.extend)
            with write_file_atomically(path) as partial:
                partial.write_bytes(content)
    except UserError as error:
        return error
    return path


def _download_photos(photos: Iterator[dict[str, Any]], count: int) -> Iterator[tuple[dict[str, Any], Path]]:
    """Yield `count` photos, or fewer only if the search has no more and no download failed."""
    download = functools.partial(_download_photo, backoff=SharedBackoff())
    done_count = failure_count = consecutive_failures = 0
    while batch := list(itertools.islice(photos, min(count - done_count, 64))):
        with closing(map_in_threads(download, batch, DOWNLOAD_THREADS)) as results:
            for photo, result in zip(batch, results, strict=True):
                if isinstance(result, Path):
                    done_count, consecutive_failures = done_count + 1, 0
                    yield photo, result
                    continue
                logger.warning("skipped photo %s: %s", photo["id"], result)
                if not isinstance(result, PermanentHTTPError):
                    failure_count, consecutive_failures = failure_count + 1, consecutive_failures + 1
                if consecutive_failures == MAX_CONSECUTIVE_FAILURES:
                    raise UserError(
                        f"{consecutive_failures} Flickr photos in a row failed, after {done_count} of {count}. "
                        "Flickr may be blocking this machine. Run this again later to resume."
                    )
    if failure_count and done_count < count:
        alternative = f", or set count to {done_count}" if done_count else ""
        raise UserError(
            f"Flickr sent {done_count} of {count} photos, and {failure_count} downloads failed. "
            f"Run this again later to resume{alternative}."
        )


def fetch_files(config: FetchConfig, directory: Path) -> None:
    client, count = FlickrClient(), config.count or 1000
    licences = {
        int(entry["id"]): entry["name"] for entry in client.call_method("licenses.getInfo", "licenses")["license"]
    }
    files, credits = {}, {}
    for photo, path in tqdm(_download_photos(search_photos(client, config), count), "download", count, disable=None):
        name, page = f"{photo['id']}.jpg", f"https://www.flickr.com/photos/{photo['owner']}/{photo['id']}"
        files[name] = path
        owner = str(photo.get("ownername") or photo["owner"])
        credits[f"{ARCHIVE_STEM}/{name}"] = Credit(page, owner, licences[int(photo["license"])])
    if not files:
        raise UserError(f"Flickr returned no photos for {config.text!r}. Try other words, or more licences.")
    if len(files) < count:
        logger.warning("Flickr has only %d of the %d requested photos.", len(files), count)
    pack_files(directory, sorted(files.items()))
    write_credits(directory, credits)
