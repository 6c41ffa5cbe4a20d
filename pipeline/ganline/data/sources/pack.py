"""Store many files as one zip, because DVC takes seconds for each thousand files."""

import shutil
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from ganline.data.credits import CREDITS_NAME

ARCHIVE_STEM = "data"  # `crop` sees data.zip as a directory of this name
MAX_LOOSE_FILES = 32


def pack_files(directory: Path, files: Iterable[tuple[str, bytes | Path]]) -> None:
    """The same files in the same order give the same bytes: no dates, no compression."""
    with zipfile.ZipFile(directory / f"{ARCHIVE_STEM}.zip", "w") as archive:
        for name, content in files:
            info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = 3, 0o100644 << 16
            if isinstance(content, bytes):
                archive.writestr(info, content)
                continue
            info.file_size = content.stat().st_size
            with content.open("rb") as source, archive.open(info, "w") as member:
                shutil.copyfileobj(source, member)


def store_files(directory: Path, files: Mapping[str, Path]) -> None:
    """Copy up to `MAX_LOOSE_FILES`, so that an archive among them is read in place. Pack more."""
    if len(files) > MAX_LOOSE_FILES or CREDITS_NAME in files:
        pack_files(directory, sorted(files.items()))
        return
    for name, path in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, directory / name)
