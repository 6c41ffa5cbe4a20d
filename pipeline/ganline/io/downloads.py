"""Downloads that resume, retry and are verified, into one cache that all of a user's projects share."""

import contextlib
import gzip
import hashlib
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from ganline.config.errors import UserError
from ganline.io.files import compute_sha256, get_cache_directory

RETRY_DELAYS_S = (1, 2, 4, 8, 16)
MAX_RETRY_DELAY_S = 3600
TIMEOUT_S = 60
HEADERS = {"User-Agent": "ganline (dataset downloader)"}  # some hosts block HTTP libraries' default agents
GZIP_MAGIC = b"\x1f\x8b"


class RetryableError(Exception):
    """A transient failure. The message is the reason, and never contains a URL or a credential."""

    def __init__(self, reason: str, wait_s: float = 0) -> None:
        super().__init__(reason)
        self.wait_s = wait_s


class PermanentHTTPError(UserError):
    """A response that a retry would not change."""


class SharedBackoff:
    """A delay that applies to every thread that sends requests to one host."""

    def __init__(self) -> None:
        self._deadline = 0.0
        self._lock = threading.Lock()

    def extend(self, delay_s: float) -> None:
        with self._lock:
            self._deadline = max(self._deadline, time.monotonic() + delay_s)

    def wait(self) -> None:
        deadline = None
        while deadline != self._deadline:  # another thread may extend it during the sleep
            deadline = self._deadline
            if (remaining_s := deadline - time.monotonic()) > 0:
                time.sleep(remaining_s)


def parse_retry_after(headers: Mapping[str, str]) -> int:
    value = headers.get("Retry-After", "")
    return int(value) if value.isdigit() else 0


def check_status(description: str, status: int, headers: Mapping[str, str]) -> None:
    if status in (408, 429) or status >= 500:
        raise RetryableError(f"HTTP {status}", parse_retry_after(headers))
    if status >= 400:
        raise PermanentHTTPError(
            f"{description} returned HTTP {status}. Check the name or URL, and your permission to read it."
        )


def call_with_retries[T](
    description: str,
    request: Callable[[], T],
    get_progress: Callable[[], int] = lambda: 0,
    delay: Callable[[float], None] | None = None,
) -> T:
    """Call `request` until it succeeds, with exponential backoff.

    Args:
        description: The subject of the error message.
        request: Raises `RetryableError` or `requests.RequestException` on a transient failure.
        get_progress: A new maximum of its result resets the backoff.
        delay: Receives each delay in seconds. Default: `time.sleep`.
    """
    import requests

    delays_s, max_progress, attempt_count = iter(RETRY_DELAYS_S), get_progress(), 0
    while True:
        attempt_count += 1
        try:
            return request()
        except RetryableError as error:
            failure = error
        except requests.RequestException as error:  # its message has the URL, which may contain a credential
            failure = RetryableError(f"the connection failed: {type(error).__name__}")
        if get_progress() > max_progress:
            delays_s, max_progress = iter(RETRY_DELAYS_S), get_progress()
        if (delay_s := next(delays_s, None)) is None:
            raise UserError(
                f"{description} failed {attempt_count} times ({failure}). Check the network, and run this again."
            )
        (delay or time.sleep)(min(max(delay_s, failure.wait_s), MAX_RETRY_DELAY_S))


def _get_file_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_gzip_encoded(headers: Mapping[str, str]) -> bool:
    return headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip")


def _resume_download(url: str, description: str, partial: Path) -> Mapping[str, str]:
    """Append the rest of the body to `partial`, without gzip decoding. Return the response headers."""
    import requests
    import urllib3
    from tqdm import tqdm

    offset = _get_file_size(partial)
    headers = HEADERS | {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_S) as response:
        if offset and response.status_code == 416:  # there are no more bytes; the checksum decides
            return {}
        check_status(description, response.status_code, response.headers)
        offset = offset if response.status_code == 206 else 0
        remaining = int(response.headers.get("Content-Length", 0))
        total = offset + remaining if remaining else None
        with (
            partial.open("ab" if offset else "wb") as file,
            tqdm(
                desc=get_file_name(url), initial=offset, total=total, unit="B", unit_scale=True, disable=None
            ) as progress,
        ):
            try:
                for block in response.raw.stream(1 << 16, decode_content=not _is_gzip_encoded(response.headers)):
                    progress.update(file.write(block))
            except urllib3.exceptions.HTTPError as error:
                raise RetryableError(f"the connection failed: {type(error).__name__}") from None
        return response.headers


def _resolve_gzip_encoding(partial: Path, url: str, sha256: str) -> None:
    """Decode a body with `Content-Encoding: gzip`, unless the header only describes the published file.

    Servers send the header in both cases. A matching checksum decides, or else the file's name.
    """
    if compute_sha256(partial) == sha256:
        return
    decoded = partial.with_suffix(".decoded")
    try:
        with gzip.open(partial) as source, decoded.open("wb+") as file:
            shutil.copyfileobj(source, file)
            file.seek(0)
            is_compressed_twice = file.read(2) == GZIP_MAGIC
        has_gzip_suffix = get_file_name(url).lower().endswith((".gz", ".tgz"))
        if is_compressed_twice or not has_gzip_suffix or compute_sha256(decoded) == sha256:
            decoded.replace(partial)
    except gzip.BadGzipFile, EOFError, zlib.error:
        pass  # reported as a checksum mismatch
    finally:
        decoded.unlink(missing_ok=True)


def get_file_name(url: str) -> str:
    return PurePosixPath(unquote(urlsplit(url).path).replace("\\", "/")).name.lstrip(".") or "download"


def redact_url(url: str) -> str:
    """Remove the user information and the query, which in a signed URL is a credential."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def download_file(url: str, sha256: str, unpack: Callable[[bytes], bytes] | None = None) -> Path:
    """Return the cached file with checksum `sha256` (computed after `unpack`), downloading it if missing."""
    from filelock import FileLock

    sha256, description = sha256.lower(), redact_url(url)
    path = get_cache_directory() / sha256
    partial = path.with_name(hashlib.sha256(f"{description} {sha256}".encode()).hexdigest() + ".partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(partial.with_suffix(".lock")):
        if path.exists() and compute_sha256(path) == sha256:
            return path
        # A partial file from an earlier run may be corrupt, so a resumed download is retried from the start.
        for _ in range(1 + partial.exists()):
            headers = call_with_retries(
                description, lambda: _resume_download(url, description, partial), lambda: _get_file_size(partial)
            )
            if _is_gzip_encoded(headers):
                _resolve_gzip_encoding(partial, url, sha256)
            if unpack:
                with contextlib.suppress(OSError, ValueError):  # reported as a checksum mismatch
                    partial.write_bytes(unpack(partial.read_bytes()))
            # Cached under its actual checksum, so that accepting it costs no second download.
            actual_sha256 = compute_sha256(partial)
            if partial.replace(path.with_name(actual_sha256)) == path:
                return path
    if "html" in headers.get("Content-Type", ""):
        raise UserError(f"{description} sent a web page, not the file. Use the URL of the download itself.")
    raise UserError(
        f"{description} has the checksum {actual_sha256}, not {sha256}. If you trust this file, set sha256 to that. "
        "Otherwise check the URL, and run this again."
    )
