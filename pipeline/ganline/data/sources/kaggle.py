"""A Kaggle dataset, through Kaggle's client, which finds the user's credentials itself."""

import logging
import tarfile
import zipfile
from pathlib import Path
from typing import cast

import kagglehub
import requests
from kagglehub.exceptions import BackendError, DataCorruptionError

from ganline.config.errors import UserError
from ganline.data.credits import WILDCARD, Credit, write_credits
from ganline.data.sources.config import FetchConfig
from ganline.data.sources.pack import store_files
from ganline.io.downloads import RetryableError, call_with_retries, check_status


def _download_dataset(handle: str, description: str) -> Path:
    """The client's own messages are never shown: they may contain a signed URL."""
    try:
        return Path(kagglehub.dataset_download(handle))
    except requests.HTTPError as error:
        response = cast(requests.Response, error.response)
        status = response.json()["code"] if response.ok else response.status_code  # some errors come as 200
        if status in (401, 403, 404):
            raise UserError(
                f"{description} does not exist, or needs a key (error {status}). Check its name, and set "
                "KAGGLE_API_TOKEN, or KAGGLE_USERNAME and KAGGLE_KEY, in the environment."
            ) from None
        check_status(description, status, response.headers)
        raise RetryableError("an unexpected response") from None
    except DataCorruptionError:
        raise RetryableError("its checksum is not the one that Kaggle sent") from None
    except (ValueError, BackendError, zipfile.BadZipFile, tarfile.TarError) as error:
        if "credentials file" in str(error):
            raise UserError(f"{error}. Download a new one from your Kaggle settings.") from None
        raise RetryableError("the response is not an archive") from None


def fetch_files(config: FetchConfig, directory: Path) -> None:
    logging.getLogger("kagglehub").setLevel(logging.ERROR)
    handle = config.dataset + (f"/versions/{config.version}" if config.version else "")
    description = f"Kaggle's dataset {handle}"
    root = call_with_retries(description, lambda: _download_dataset(handle, description))
    store_files(directory, {path.relative_to(root).as_posix(): path for path in root.rglob("*") if path.is_file()})
    owner = config.dataset.partition("/")[0]
    write_credits(directory, {WILDCARD: Credit(f"https://www.kaggle.com/datasets/{handle}", owner, config.licence)})
