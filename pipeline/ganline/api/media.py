"""Reading and writing image and video files."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ganline.config.errors import UserError
from ganline.io.arrays import ImagesLike, PathLike, coerce_integer, coerce_path, is_path, iterate_images
from ganline.io.images import InvalidImageError, decode_image


def read_image(path: PathLike) -> np.ndarray:
    """Decode one image file as the commands do, to uint8 RGB or RGBA."""
    file = coerce_path(path, "path")
    if not file.is_file():
        raise UserError(f"`path`: {file} is not a file.")
    try:
        return np.array(decode_image(file.read_bytes(), keep_alpha=True))
    except InvalidImageError as error:
        raise UserError(f"{file}: {error}") from error


def write_video(path: PathLike, frames: ImagesLike, fps: int = 25) -> None:
    """Write `frames` to a new .mp4 or .gif file, as `ganline interpolate` does."""
    from ganline.io.video_writer import write_animation  # a bare GPU host has no PyAV

    if (file := coerce_path(path, "path")).suffix.lower() not in (".mp4", ".gif"):
        raise UserError(f"`path` must end in .mp4 or .gif, and {file} does not.")
    write_animation(file, iter(iterate_images(frames, "frames")), coerce_integer(fps, "fps", 1, 60))


def stylize_files(
    model: Any,
    paths: PathLike | Iterable[PathLike],
    output_directory: PathLike,
    on_frame: Callable[[], object] | None = None,
    **options: Any,
) -> int:
    """Stylize images and videos as `ganline cartoonize` does. Returns the number of files written.

    Args:
        model: A loaded model that has `cartoonize`.
        paths: Image files, videos, directories, archives or datasets.
        output_directory: Receives the results. No existing file is overwritten.
        on_frame: Called after each frame of a video. An exception in it stops the function.
        **options: Those of `cartoonize`.
    """
    from ganline.io.media import transform_media

    if not hasattr(model, "cartoonize_frames"):
        raise UserError(f"`model` must be a loaded model that has `cartoonize`, not {type(model).__name__}.")

    def stylize_frames(frames: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        for frame in model.cartoonize_frames(frames, **options):
            if on_frame:
                on_frame()
            yield frame

    items: Any = [paths] if is_path(paths) else paths
    return transform_media(
        [coerce_path(path, "paths") for path in items],
        coerce_path(output_directory, "output_directory"),
        lambda images: model.cartoonize_images(images, **options),
        stylize_frames,
    )
