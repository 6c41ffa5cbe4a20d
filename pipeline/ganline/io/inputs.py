"""The images at the paths that a user names: files, directories, archives and datasets."""

import contextlib
import hashlib
import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ganline.config.errors import UserError
from ganline.io.archives import ARCHIVE_ERRORS, ErrorHandler, SourceFile, list_files
from ganline.io.dataset import Dataset, Row, is_dataset
from ganline.io.files import compute_sha256, create_temp_directory
from ganline.io.images import InvalidImageError, NotAnImageError, decode_image, identify_image
from ganline.io.threads import map_in_threads

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 2 * 10**9
PEEK_BYTES = 1 << 24
# Content decides a file's type. Its suffix only decides whether unrecognized content counts as damaged.
IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".heic", ".heif", ".avif", ".jp2", ".ppm", ".pgm", ".pbm"),
}
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".m2ts", ".mts"),
    *(".vob", ".wmv", ".3gp", ".3g2", ".flv", ".ogv", ".mxf", ".dv"),
)
UNSUPPORTED_SUFFIXES = {
    # Most of these are TIFFs whose first image is a thumbnail, which would be read as the photo.
    **dict.fromkeys(
        (".dng", ".nef", ".cr2", ".cr3", ".arw", ".orf", ".raf", ".rw2", ".pef"),
        "a camera's raw file; export it as JPEG",
    ),
    **dict.fromkeys((".7z", ".rar"), "not a zip or tar archive; unpack it"),
}


def has_image_suffix(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES


def has_video_suffix(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def get_unsupported_reason(name: str) -> str | None:
    return UNSUPPORTED_SUFFIXES.get(PurePosixPath(name).suffix.lower())


def log_skipped_input(name: str, reason: Exception) -> None:
    logger.warning("skipped %s: %s", name, reason)


def require_existing_paths(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise UserError(f"{path} does not exist. Check the path.")


def read_image(file: SourceFile, keep_alpha: bool = False) -> np.ndarray:
    """Read and decode `file`; see `decode_image`.

    Raises:
        NotAnImageError: Neither the content nor the suffix is that of an image.
        InvalidImageError: Any other failure. Its `__cause__` is a `NotAnImageError` if only the suffix is.
    """
    is_named_as_image = has_image_suffix(file.name)
    try:
        if reason := get_unsupported_reason(file.name):
            raise NotAnImageError(reason)
        if not is_named_as_image and file.size > PEEK_BYTES:  # do not read a whole video into memory
            identify_image(file.read(PEEK_BYTES))
        if file.size > MAX_FILE_BYTES:
            raise InvalidImageError(f"over the limit of {MAX_FILE_BYTES // 10**9} GB for one image")
        return decode_image(file.read(), keep_alpha)
    except NotAnImageError as error:
        if is_named_as_image:
            raise InvalidImageError(str(error)) from error
        raise
    except OSError as error:
        raise InvalidImageError(f"cannot be read ({error.strerror or error})") from error
    except ARCHIVE_ERRORS as error:
        raise InvalidImageError(f"damaged in its archive ({error})") from error


def list_sources(path: Path, temp_directory: Path, on_error: ErrorHandler | None = None) -> Iterable[SourceFile | Row]:
    """Return the rows of the dataset at `path`, or else the result of `list_files`."""
    return Dataset(path).read_rows() if is_dataset(path) else list_files(path, temp_directory, on_error)


def decode_sources(
    sources: Iterable[SourceFile | Row],
    on_error: Callable[[SourceFile, InvalidImageError], None],
    keep_alpha: bool = False,
) -> Generator[tuple[str, np.ndarray]]:
    """Yield (name, image) in order, decoding in threads. `on_error` receives each file that fails."""

    def decode_source(source: SourceFile | Row) -> tuple[SourceFile | Row, np.ndarray | InvalidImageError]:
        if not isinstance(source, SourceFile):
            return source, decode_image(source.image)
        try:
            return source, read_image(source, keep_alpha)
        except InvalidImageError as error:
            return source, error

    for source, result in map_in_threads(decode_source, sources):
        if isinstance(result, np.ndarray):
            yield source.name if isinstance(source, SourceFile) else source.id, result
        elif isinstance(source, SourceFile):
            on_error(source, result)


def _generate_images(paths: Sequence[Path], keep_alpha: bool) -> Iterator[tuple[str, np.ndarray]]:
    explicit_files = {str(path.absolute()) for path in paths}

    def log_error(file: SourceFile, error: InvalidImageError) -> None:
        is_explicit = file.store in explicit_files and file.member is None
        is_media = has_video_suffix(file.name) or get_unsupported_reason(file.name)
        if is_explicit or is_media or not isinstance(error, NotAnImageError):  # not a caption or a note
            log_skipped_input(file.name, error)

    image_count = 0
    with create_temp_directory() as temp_directory:
        sources = (source for path in paths for source in list_sources(path, temp_directory))
        for named_image in decode_sources(sources, log_error, keep_alpha):
            image_count += 1
            yield named_image
    if not image_count:
        raise UserError(
            f"There is no readable image in {', '.join(map(str, paths))}. "
            "Name images, directories, zip or tar archives, or datasets."
        )


def read_images(paths: Sequence[Path], keep_alpha: bool = False) -> Iterator[tuple[str, np.ndarray]]:
    """Return an iterator of (name, RGB image) in a stable order. A missing path raises immediately."""
    require_existing_paths(paths)
    return _generate_images(paths, keep_alpha)


def compute_content_digest(path: Path) -> str:
    """Hash the data that `read_images` would read at `path`, without decoding it."""
    if is_dataset(path):
        return Dataset(path).compute_digest()
    if path.is_file():
        return compute_sha256(path)
    digest = hashlib.sha256()
    with create_temp_directory() as temp_directory:
        for file in list_files(path, temp_directory):
            limit = MAX_FILE_BYTES if has_image_suffix(file.name) else PEEK_BYTES
            with contextlib.suppress(OSError, *ARCHIVE_ERRORS):  # `read_images` reports it
                digest.update(hashlib.sha256(file.read(limit)).digest())
    return digest.hexdigest()
