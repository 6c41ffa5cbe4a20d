"""Apply one transform to every image and video at the paths that a user names."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from tqdm import tqdm

from ganline.config.errors import UserError
from ganline.io.archives import SourceFile
from ganline.io.files import create_temp_directory
from ganline.io.images import InvalidImageError, NotAnImageError
from ganline.io.inputs import (
    decode_sources,
    get_unsupported_reason,
    list_sources,
    log_skipped_input,
    require_existing_paths,
)
from ganline.io.outputs import OutputDirectory, get_output_stem
from ganline.io.transforms import Transform as Transform
from ganline.io.transforms import apply_transform


def _write_images(images: Iterable[tuple[str, np.ndarray]], outputs: OutputDirectory, transform: Transform) -> None:
    items = (((name, image[..., 3:]), np.ascontiguousarray(image[..., :3])) for name, image in images)
    if (first := next(items, None)) is None:
        return
    results = tqdm(apply_transform(transform, itertools.chain([first], items)), unit="img", disable=None)
    outputs.write_images(
        (get_output_stem(name), np.dstack([image, alpha]) if alpha.size else image) for (name, alpha), image in results
    )


def _write_video(file: SourceFile, outputs: OutputDirectory, transform: Transform) -> None:
    # Imported late: images do not need PyAV.
    from ganline.io.video import materialize_video
    from ganline.io.video_writer import transform_video

    with create_temp_directory() as input_directory:
        source_path = materialize_video(file, input_directory)
        with create_temp_directory(outputs.directory / "video") as partial_directory:
            partial = transform_video(source_path, partial_directory, transform, file.name)
            outputs.write(get_output_stem(PurePosixPath(file.name).stem), {partial.suffix: partial})


def transform_media(
    paths: Sequence[Path], output_directory: Path, transform: Transform, video_transform: Transform | None = None
) -> int:
    """Write each image as a PNG and each video as H.264, and return the number of results.

    Inputs are recognized by content. An unusable one is logged with its reason, and skipped.

    Args:
        paths: Files, directories, archives and datasets.
        output_directory: Receives the results. No existing file is overwritten.
        transform: Maps an iterator of uint8 (height, width, 3) arrays to an iterator with one array of
            the same shape for each, in order. It may read ahead to form batches, and is called once for
            all images and once for each video. For a per-image function: `functools.partial(map, f)`.
            An image's alpha channel bypasses it.
        video_transform: Replaces `transform` for the frames of each video.

    Raises:
        UserError: A path does not exist (before any work), or no input is usable.
    """
    require_existing_paths(paths)
    if output_directory.exists() and not output_directory.is_dir():
        raise UserError(f"{output_directory} is a file. Name a directory for the results.")
    outputs = OutputDirectory(output_directory)
    video_candidates: list[SourceFile] = []

    def handle_image_error(file: SourceFile, error: InvalidImageError) -> None:
        is_unrecognized = isinstance(error, NotAnImageError) or isinstance(error.__cause__, NotAnImageError)
        if is_unrecognized and file.size and not get_unsupported_reason(file.name):
            video_candidates.append(file)
        else:
            log_skipped_input(file.name, error)

    with create_temp_directory() as temp_directory:
        # List every path first, so that no result becomes an input.
        sources = itertools.chain(*[list_sources(path, temp_directory, log_skipped_input) for path in paths])
        _write_images(decode_sources(sources, handle_image_error, keep_alpha=True), outputs, transform)
        for file in video_candidates:
            try:
                _write_video(file, outputs, video_transform or transform)
            except NotAnImageError:
                log_skipped_input(file.name, NotAnImageError("neither an image nor a video"))
            except InvalidImageError as error:
                log_skipped_input(file.name, error)
    if not outputs.used:
        raise UserError(
            f"There is no readable image or video in {', '.join(map(str, paths))}. "
            "Name files, directories, zip or tar archives, or datasets."
        )
    return len(outputs.used)
