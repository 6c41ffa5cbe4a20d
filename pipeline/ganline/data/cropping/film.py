"""The `film` layout: splitting videos into time spans that workers process independently."""

from pathlib import Path

from ganline.data.cropping.config import FilmConfig
from ganline.data.cropping.directories import remove_common_directories, remove_suffix
from ganline.data.cropping.items import Item, Skip, Span
from ganline.io.archives import SourceFile
from ganline.io.images import InvalidImageError, NotAnImageError
from ganline.io.inputs import has_image_suffix
from ganline.io.video import materialize_video
from ganline.io.video_seeking import measure_duration_s

SPAN_S = 60  # fixed, so that the selected frames do not depend on the number of workers


def _split_video(file: SourceFile, config: FilmConfig, temp_directory: Path) -> list[Span]:
    try:
        path = str(materialize_video(file, temp_directory))
    except NotAnImageError as error:
        if has_image_suffix(file.name):
            raise NotAnImageError("an image, not a video; frames saved as images need layout `images`") from error
        raise
    duration_s = measure_duration_s(path)
    start_s, end_s = config.skip_start_s, duration_s - config.skip_end_s
    if end_s <= start_s:
        raise InvalidImageError(f"skip_start_s and skip_end_s leave nothing of its {duration_s:.0f} s")
    starts_s = [start_s + index * SPAN_S for index in range(max(1, round((end_s - start_s) / SPAN_S)))]
    return [Span(path, *times) for times in zip(starts_s, [*starts_s[1:], end_s], strict=True)]


def list_video_spans(files: list[SourceFile], config: FilmConfig, temp_directory: Path) -> list[Item | Skip]:
    """Return an item for each span of each video in `files`, and a skip for every other file."""
    videos, skips = [], []
    for file in files:
        try:
            videos.append((file.name, _split_video(file, config, temp_directory)))
        except InvalidImageError as reason:
            skips.append(Skip(file.name, str(reason), is_error=not isinstance(reason, NotAnImageError)))
    relative_names = remove_common_directories([name for name, _ in videos], [])
    items = (
        Item(name, remove_suffix(relative_name), span)
        for (name, spans), relative_name in zip(videos, relative_names, strict=True)
        for span in spans
    )
    return [*items, *skips]
