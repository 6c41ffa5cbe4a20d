"""The files of a directory or an archive, as one list.

Nothing is ever unpacked under its own name, so an archive cannot write outside a directory. A zip is read
in place. A tar has no index, so its members are concatenated in one temporary file.
"""

import contextlib
import functools
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression.zstd import ZstdError
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import IO, NamedTuple

from ganline.config.errors import UserError

MAX_UNPACKED_BYTES = 2 * 10**12  # bytes in one archive; FFHQ's original photos are 955 GB
MAX_RATIO = 200  # unpacked to packed size, above RATIO_EXEMPT_BYTES; images and CSV stay under 20
RATIO_EXEMPT_BYTES = 10**9
MAX_DEPTH = 3  # archives within archives
DEFLATE64 = 9  # what Windows Explorer chooses for large zips
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tzst|tar\.(gz|bz2|xz|zst))$", re.IGNORECASE)
IGNORED_FILES = {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"}
# RuntimeError is how zipfile says that a member needs a password, or a method that it lacks.
ARCHIVE_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, ZstdError, EOFError, RuntimeError)

type ErrorHandler = Callable[[str, Exception], None]


@functools.lru_cache(maxsize=8)
def _open_zip(path: str, version: tuple[int, ...]) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def _get_cached_zip(path: str) -> zipfile.ZipFile:
    """Return a cached handle, as reading the index is slow. A fork or a modification invalidates it."""
    stat = Path(path).stat()
    return _open_zip(path, (os.getpid(), stat.st_ino, stat.st_mtime_ns, stat.st_size))


class SourceFile(NamedTuple):
    """A file that any process with access to the same disk can read."""

    name: str  # its path within the source, with / between directories
    store: str  # the absolute path of the file, or of what holds it
    size: int
    member: int | None = None  # its index in a zip
    offset: int | None = None  # its byte offset in a temporary file

    def read(self, limit: int | None = None) -> bytes:
        with self._open() as file:
            return file.read(self.size if limit is None else min(limit, self.size))

    def materialize_file(self, temp_directory: Path) -> Path:
        """Return the path of a standalone file with this content, extracting an archive member."""
        if self.member is None and self.offset is None:
            return Path(self.store)
        with self._open() as file, tempfile.NamedTemporaryFile(dir=temp_directory, delete=False) as copy:
            for start in range(0, self.size, 1 << 20):
                copy.write(file.read(min(1 << 20, self.size - start)))
        return Path(copy.name)

    def _open(self) -> IO[bytes]:
        if self.member is not None:
            archive = _get_cached_zip(self.store)
            return archive.open(archive.infolist()[self.member])
        file = Path(self.store).open("rb")  # noqa: SIM115 (the caller closes it)
        file.seek(self.offset or 0)
        return file


def _is_ignored(part: str) -> bool:
    return part.lower() in IGNORED_FILES or part.startswith(".")


def _normalize_name(name: str) -> str:
    """Return `name` in NFC with forward slashes, or an empty string for an ignored file."""
    text = name.encode(errors="surrogateescape").decode(errors="replace")
    parts = [part for part in re.split(r"[/\\]", text) if part not in ("", ".", "..")]
    return "" if any(map(_is_ignored, parts)) else unicodedata.normalize("NFC", "/".join(parts))


def _check_size(name: str, unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > min(MAX_UNPACKED_BYTES, max(RATIO_EXEMPT_BYTES, MAX_RATIO * packed_bytes)):
        raise UserError(
            f"{name} unpacks to {unpacked_bytes / 1e9:,.1f} GB or more. The limit is {MAX_RATIO} times its "
            f"own size, and {MAX_UNPACKED_BYTES // 10**12} TB. If you trust it, unpack it and name the directory."
        )


def _decode_zip_name(info: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without setting the flag that says so."""
    if not info.flag_bits & 0x800:
        with contextlib.suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


def _list_zip_members(path: Path, name: str) -> Iterator[SourceFile]:
    infos = _get_cached_zip(str(path)).infolist()
    _check_size(name, sum(info.file_size for info in infos), path.stat().st_size)
    if any(info.flag_bits & 1 for info in infos):
        raise UserError(f"{name} needs a password. Unpack it, and name the directory.")
    if any(info.compress_type == DEFLATE64 for info in infos):
        raise UserError(f"{name} uses Deflate64, which Python cannot read. Unpack it, and name the directory.")
    for index, info in enumerate(infos):
        if not info.filename.endswith(("/", "\\")):
            yield SourceFile(_normalize_name(_decode_zip_name(info)), str(path), info.file_size, member=index)


def _list_tar_members(path: Path, name: str, temp_directory: Path) -> Iterator[SourceFile]:
    with tarfile.open(path) as archive, tempfile.NamedTemporaryFile(dir=temp_directory, delete=False) as spool:
        for info in archive:
            _check_size(name, max(info.offset_data, spool.tell()) + info.size, path.stat().st_size)
            if info.isfile() and (content := archive.extractfile(info)):  # links are not followed
                yield SourceFile(_normalize_name(info.name), spool.name, info.size, offset=spool.tell())
                shutil.copyfileobj(content, spool)


def _expand_archive(
    file: SourceFile, temp_directory: Path, on_error: ErrorHandler | None, depth: int = 0
) -> Iterator[SourceFile]:
    """Yield `file` itself or, for an archive, its members as though it were a directory."""
    if not ARCHIVE_SUFFIX.search(file.name) or not Path(file.store).exists():
        yield file
        return
    try:
        if depth == MAX_DEPTH:
            raise UserError(f"{file.name} is nested more than {MAX_DEPTH} archives deep. Unpack the outer ones.")
        members = _list_members(file, temp_directory)
    except (UserError, PermissionError) as error:
        if on_error is None:
            raise
        on_error(file.name, error)
        return
    directory = ARCHIVE_SUFFIX.sub("", file.name)
    for member in members:
        if member.name:
            nested = member._replace(name=f"{directory}/{member.name}")
            yield from _expand_archive(nested, temp_directory, on_error, depth + 1)


def _list_members(file: SourceFile, temp_directory: Path) -> list[SourceFile]:
    try:
        path = file.materialize_file(temp_directory)
        if file.read(2) == b"PK" and zipfile.is_zipfile(path):
            return list(_list_zip_members(path, file.name))
        return list(_list_tar_members(path, file.name, temp_directory))
    except ARCHIVE_ERRORS as error:
        raise UserError(f"{file.name} is not a whole zip or tar archive. Download or pack it again.") from error


def _walk_directory(
    directory: Path, prefix: str, ancestors: frozenset[Path], on_error: ErrorHandler | None
) -> Iterator[SourceFile]:
    """Follow symlinks, which DVC's cache and users' collections consist of, but not cycles."""
    if (resolved := directory.resolve()) in ancestors:
        return
    try:
        entries = list(os.scandir(directory))
    except PermissionError as error:
        if on_error is None:
            raise
        on_error(prefix or str(directory), error)
        return
    for entry in entries:
        if not (name := _normalize_name(entry.name)):
            continue
        try:
            status = entry.stat()
        except OSError:  # a dangling or self-referential symlink: reading it reports the reason
            yield SourceFile(prefix + name, entry.path, 0)
            continue
        if S_ISDIR(status.st_mode):
            yield from _walk_directory(Path(entry.path), f"{prefix}{name}/", ancestors | {resolved}, on_error)
        elif S_ISREG(status.st_mode):
            yield SourceFile(prefix + name, entry.path, status.st_size)


def list_files(path: Path, temp_directory: Path, on_error: ErrorHandler | None = None) -> list[SourceFile]:
    """List the files at `path` by name, without hidden files and `IGNORED_FILES`.

    Args:
        path: A directory, an archive or a single file.
        temp_directory: Receives the contents of tar archives. The files are readable while it exists.
        on_error: Called with the name and error of each unreadable archive or directory. Default: raise.
    """
    path, temp_directory = path.absolute(), temp_directory.absolute()
    if path.is_dir():
        entries = _walk_directory(path, "", frozenset(), on_error)
        files = [file for entry in entries for file in _expand_archive(entry, temp_directory, on_error)]
    else:
        entry = SourceFile(_normalize_name(path.name.lstrip(".")), str(path), path.stat().st_size)
        members = _expand_archive(entry, temp_directory, on_error)
        files = [file._replace(name=file.name.split("/", 1)[-1]) for file in members]
    return sorted(files, key=lambda file: file.name)
