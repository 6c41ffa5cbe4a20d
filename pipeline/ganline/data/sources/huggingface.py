"""A dataset on the Hugging Face Hub: images, archives, or Parquet tables of images."""

import fnmatch
import hashlib
import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import HfApi, RepoFile, constants, errors
from huggingface_hub.utils import disable_progress_bars
from tqdm import tqdm

from ganline.config.errors import UserError
from ganline.data.credits import WILDCARD, Credit, write_credits
from ganline.data.sources.config import FetchConfig
from ganline.data.sources.huggingface_tables import unpack_tables
from ganline.data.sources.pack import pack_files, store_files
from ganline.io.downloads import RetryableError, call_with_retries, check_status
from ganline.io.files import compute_sha256, get_cache_directory


def _call_hub[T](description: str, call: Callable[[], T]) -> T:
    def try_request() -> T:
        try:
            return call()
        except errors.RevisionNotFoundError:
            raise UserError(f"{description} has no such revision. Check `revision`.") from None
        except errors.RepositoryNotFoundError:
            raise UserError(
                f"{description} does not exist, or is private or gated. Check its name, or accept its terms on the "
                "Hub and set HF_TOKEN in the environment."
            ) from None
        except errors.HfHubHTTPError as error:
            check_status(description, error.response.status_code, error.response.headers)
            raise RetryableError("an unexpected response") from None
        except (httpx2.HTTPError, errors.EntryNotFoundError, ValueError, KeyError, TypeError) as error:
            raise RetryableError(f"an incomplete response: {type(error).__name__}") from None
        except OSError as error:
            if error.errno:  # a local error, such as a full disk
                raise
            raise RetryableError("the response is not the file that the Hub lists") from None

    return call_with_retries(description, try_request)


def _has_listed_checksum(path: Path, entry: RepoFile) -> bool:
    """The Hub lists a large file's SHA-256, and a small one's git hash."""
    if entry.lfs:
        return compute_sha256(path) == entry.lfs.sha256
    data = path.read_bytes()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest() == entry.blob_id


def _download_file(api: HfApi, info: Any, entry: RepoFile) -> Path:
    description = f"{entry.path} of {info.id}"
    options = {"repo_type": "dataset", "revision": info.sha, "cache_dir": get_cache_directory() / "huggingface"}

    def try_request() -> Path:
        path = Path(api.hf_hub_download(info.id, entry.path, **options))
        if not _has_listed_checksum(path, entry):
            path.resolve().unlink()
            path.unlink(missing_ok=True)
            raise RetryableError("its checksum is not the one that the Hub lists")
        return path

    return _call_hub(description, try_request)


def _list_files(api: HfApi, info: Any) -> list[RepoFile]:
    """The listing is paginated. `info.siblings` is unsuitable: the Hub truncates it for large repositories."""
    entries = api.list_repo_tree(info.id, repo_type="dataset", revision=info.sha, recursive=True)
    return [entry for entry in entries if isinstance(entry, RepoFile)]


def fetch_files(config: FetchConfig, directory: Path) -> None:
    constants.HF_HUB_DISABLE_TELEMETRY = True
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # its retry messages contain signed URLs
    api, description = HfApi(os.environ.get("HF_ENDPOINT")), f"The Hub's dataset {config.dataset}"
    info = _call_hub(description, lambda: api.dataset_info(config.dataset, revision=config.revision))
    selected = [
        entry
        for entry in _call_hub(description, lambda: _list_files(api, info))
        if not entry.path.startswith((".", "README"))
        and any(fnmatch.fnmatchcase(entry.path, pattern) for pattern in config.include or ["*"])
    ]
    if not selected:
        raise UserError(f"{description} has no file{' that matches `include`' * bool(config.include)}. Check its page.")
    if len(selected) > 1:
        disable_progress_bars()  # one bar for all, not one for each
    with ThreadPoolExecutor(8) as pool:
        paths = pool.map(lambda entry: _download_file(api, info, entry), selected)
        progress = tqdm(paths, "download", len(selected), unit=" files", disable=None)
        files = {entry.path: path for entry, path in zip(selected, progress, strict=True)}
    if any(name.endswith(".parquet") for name in files):
        pack_files(directory, unpack_tables(files))
    else:
        store_files(directory, files)
    card_licence = getattr(info.card_data, "license", None) or ""
    licence = config.licence or (card_licence if isinstance(card_licence, str) else ", ".join(card_licence))
    origin = f"https://huggingface.co/datasets/{info.id}/tree/{info.sha}"
    write_credits(directory, {WILDCARD: Credit(origin, info.id.partition("/")[0], licence)})
