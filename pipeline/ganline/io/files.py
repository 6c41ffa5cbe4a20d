"""Atomic creation of files and directories, and the hashes and versions that identify stored data."""

import errno
import functools
import hashlib
import itertools
import json
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from ganline.config.errors import UserError
from ganline.io.temp_directories import TEMP_PREFIX as TEMP_PREFIX
from ganline.io.temp_directories import hold_temp_directory
from ganline.io.temp_directories import remove_stale_temp_directories as remove_stale_temp_directories


def get_cache_directory() -> Path:
    """Return the directory, shared by all projects, for data that can be downloaded or computed again."""
    return Path(os.environ.get("GANLINE_CACHE") or platformdirs.user_cache_dir("ganline")).expanduser()


# Scanning the directory for every file would take quadratic time.
_remove_stale_directories_once = functools.lru_cache(maxsize=256)(remove_stale_temp_directories)


@contextmanager
def create_temp_directory(output: Path | None = None) -> Iterator[Path]:
    """Yield a temporary directory. If the process is killed, a later process removes it.

    Args:
        output: The directory is created beside this path, on the same file system. Default: in the
            system's temporary directory.
    """
    parent = output.resolve().parent if output else Path(tempfile.gettempdir())
    with _create_temp_directory_in(parent) as directory:
        yield directory


@contextmanager
def _create_temp_directory_in(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    _remove_stale_directories_once(parent.absolute())
    with hold_temp_directory(parent, secrets.token_hex(8)) as directory:
        yield directory


def _make_exists_error(path: Path) -> UserError:
    return UserError(f"{path} already exists, and is never overwritten. Move it, or name another output.")


def require_unused_path(path: Path) -> None:
    """Raise `UserError` unless `path` is missing or an empty directory. This does not reserve `path`."""
    remove_stale_temp_directories(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise _make_exists_error(path)


def rename_without_replacing(source: Path, destination: Path) -> None:
    """Rename atomically. Raise `FileExistsError` if `destination` is anything but an empty directory."""
    if source.is_dir():
        try:
            with suppress(FileNotFoundError):  # some network mounts cannot rename onto an empty directory
                destination.rmdir()
            source.rename(destination)
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR):
                raise FileExistsError(errno.EEXIST, error.strerror, str(destination)) from error
            raise
        return
    try:
        destination.hardlink_to(source)
    except FileExistsError:
        raise
    except OSError:  # exFAT and many network mounts have no hard links
        destination.touch(exist_ok=False)
        source.replace(destination)
    else:
        source.unlink()


def _move_children(source: Path, destination: Path) -> None:
    if any(destination.iterdir()):
        raise FileExistsError(destination)
    for child in sorted(source.iterdir()):  # sorted, so that concurrent writers conflict on the first child
        rename_without_replacing(child, destination / child.name)


def _publish_output(partial: Path, path: Path, move: Callable[[Path, Path], None]) -> None:
    """Move `partial` to `path`. If another process has created `path`, keep both results and raise."""
    with suppress(FileExistsError):
        move(partial, path)
        return
    for index in itertools.count(2):
        alternative = path.with_stem(f"{path.stem}-{index}")
        try:
            rename_without_replacing(partial, alternative)
        except FileExistsError:
            continue
        raise UserError(
            f"Another process created {path} during this run, and it is never overwritten. "
            f"This run's result is in {alternative}."
        )


def _sync_file(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def create_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory that becomes `directory` if the block succeeds. Nothing is replaced."""
    require_unused_path(directory)
    directory = directory.resolve()
    with create_temp_directory(directory) as temp_directory:
        (partial := temp_directory / directory.name).mkdir()
        yield partial
        # Replacing the working directory would leave the user's shell in a deleted directory.
        move = _move_children if directory == Path.cwd() else rename_without_replacing
        _publish_output(partial, directory, move)


@contextmanager
def create_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` if the block succeeds. Nothing is replaced."""
    if path.exists(follow_symlinks=False):
        raise _make_exists_error(path)
    with _create_temp_directory_in(path.parent) as temp_directory:
        yield (partial := temp_directory / path.name)
        _sync_file(partial)
        _publish_output(partial, path, rename_without_replacing)


@contextmanager
def write_file_atomically(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds. `durable` calls fsync first."""
    with _create_temp_directory_in(path.parent) as temp_directory:
        yield (partial := temp_directory / path.name)
        if durable:
            _sync_file(partial)
        partial.replace(path)


def write_json(path: Path, value: Any) -> None:
    with write_file_atomically(path) as partial:
        partial.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_card(path: Path, description: str, max_format: int) -> dict[str, Any]:
    """Read the JSON file that describes its directory.

    Args:
        path: The JSON file.
        description: The expected content of the directory, for error messages, such as "a model".
        max_format: The highest supported value of the file's `format` key.
    """
    if not path.parent.exists():
        raise UserError(f"{path.parent} does not exist. Check the path, or run `dvc repro` or `dvc pull`.")
    if not path.is_file():
        raise UserError(f"{path.parent} is not {description}: {path.name} is missing.")
    try:
        card = json.loads(path.read_bytes())
        is_too_new = card["format"] > max_format
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error}). Restore it with `dvc checkout`.") from error
    if is_too_new:
        raise UserError(
            f"{path.parent} has format {card['format']}, and this ganline reads up to {max_format}. Upgrade it."
        )
    return card


def compute_sha256(*paths: Path) -> str:
    """Return the SHA-256 of the files' contents, concatenated in the order given."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
