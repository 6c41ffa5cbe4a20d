"""One file or archive, by its URL and checksum."""

import tarfile
import zipfile
from pathlib import Path

from ganline.data.credits import WILDCARD, Credit, write_credits
from ganline.data.sources.config import FetchConfig
from ganline.data.sources.pack import store_files
from ganline.io.archives import ARCHIVE_SUFFIX
from ganline.io.downloads import download_file, get_file_name, redact_url


def fetch_files(config: FetchConfig, directory: Path) -> None:
    path, name = download_file(config.url, config.sha256), get_file_name(config.url)
    if not ARCHIVE_SUFFIX.search(name):  # a URL such as /download?id=7 has no suffix
        name += ".zip" if zipfile.is_zipfile(path) else ".tar" if tarfile.is_tarfile(path) else ""
    store_files(directory, {name: path})
    write_credits(directory, {WILDCARD: Credit(redact_url(config.url), licence=config.licence)})
