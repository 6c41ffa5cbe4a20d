"""Selecting a video's key frames: the sharpest of each shot, or of each interval of a long shot."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import av
import cv2
import numpy as np
from scenedetect import FrameTimecode
from scenedetect.detectors import AdaptiveDetector

from ganline.data.cropping.config import FilmConfig
from ganline.data.cropping.items import Span
from ganline.io.images import InvalidImageError
from ganline.io.video import Frame
from ganline.io.video_seeking import decode_frames

PREVIEW_SIDE = 256
BLACK_LEVEL = 20  # of 255; compression artifacts raise a black bar to this level
MIN_BRIGHT_FRACTION = 0.05  # of a row or column that is not part of a bar
MIN_CONTENT_FRACTION = 0.25  # of each side; a phone's upright video fills 0.32 of a wide frame
MIN_CONTRAST = 4  # standard deviation, of 255
ROUNDING_NOISE = 20 / 12  # what rounding to whole gray levels adds to the mean squared Laplacian
MIN_SHOT_FRAMES = 4  # frames


class Candidate(NamedTuple):
    frame: Frame
    gray: np.ndarray  # its preview
    shot_s: float  # when its shot began


def _find_longest_run(is_bright: np.ndarray) -> slice:
    """Return the longest run of True, less a margin for a bar's blurred edge. Subtitles form shorter runs."""
    edges = np.flatnonzero(np.diff(is_bright, prepend=False, append=False)).reshape(-1, 2)
    start, stop = max(edges, key=lambda run: run[1] - run[0], default=(0, 0))
    margin = max(1, len(is_bright) // 200)
    return slice(start + margin * (start > 0), max(0, stop - margin * (stop < len(is_bright))))


def find_content_region(gray: np.ndarray) -> tuple[slice, slice]:
    is_bright = gray > BLACK_LEVEL
    rows = _find_longest_run(is_bright.mean(1) > MIN_BRIGHT_FRACTION)
    return rows, _find_longest_run(is_bright[rows].sum(0) > MIN_BRIGHT_FRACTION * (rows.stop - rows.start))


def _detect_shots(span: Span) -> Iterator[Candidate]:
    detector = AdaptiveDetector(min_scene_len=MIN_SHOT_FRAMES)
    reformatter = av.video.reformatter.VideoReformatter()
    pending = deque[tuple[Frame, np.ndarray]]()  # the detector reports a cut a few frames late
    shot_s = span.start_s
    for index, frame in enumerate(decode_frames(span.path, span.start_s, span.end_s)):
        preview = frame.render_preview(PREVIEW_SIDE, reformatter)
        pending.append((frame, cv2.cvtColor(preview, cv2.COLOR_RGB2GRAY)))
        # The detector needs a constant size, even if the video's resolution changes.
        small = cv2.resize(preview, (96, 64), interpolation=cv2.INTER_LINEAR)
        if detector.process_frame(FrameTimecode(index, fps=25.0), small):  # it only counts frames
            shot_s = pending[0][0].time_s
        if len(pending) > detector.event_buffer_length:
            yield Candidate(*pending.popleft(), shot_s)
    yield from (Candidate(*last, shot_s) for last in pending)


def _compute_laplacian_norm(gray: np.ndarray) -> float:
    return cv2.norm(cv2.Laplacian(gray, cv2.CV_16S))


def compute_sharpness(gray: np.ndarray) -> float:
    """Return the ratio of second to first differences, which depends only on the width of edges."""
    gradient_norms = [cv2.norm(cv2.Sobel(gray, cv2.CV_16S, *axis, ksize=1)) for axis in ((1, 0), (0, 1))]
    detail = math.sqrt(max(0, _compute_laplacian_norm(gray) ** 2 - ROUNDING_NOISE * gray.size))
    return detail / max(math.hypot(*gradient_norms), 1)


def extract_usable_image(candidate: Candidate, config: FilmConfig) -> np.ndarray:
    """Return the frame without its black bars. Raise `InvalidImageError` if it is blank or blurred."""
    gray = candidate.gray[find_content_region(candidate.gray)]
    if min(np.divide(gray.shape, candidate.gray.shape)) < MIN_CONTENT_FRACTION or gray.std() < MIN_CONTRAST:
        raise InvalidImageError("blank frame")
    if (sharpness := compute_sharpness(gray)) < config.min_sharpness:
        raise InvalidImageError(f"blurred frame (sharpness {sharpness:.2f})")
    pixels = candidate.frame.render_image()
    pixels = pixels[find_content_region(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))]
    if not pixels.size:
        raise InvalidImageError("blank frame")
    return np.ascontiguousarray(pixels)


def select_key_frames(span: Span, config: FilmConfig) -> Iterator[Candidate]:
    def get_interval(candidate: Candidate) -> tuple[float, float]:
        return candidate.shot_s, (candidate.frame.time_s - candidate.shot_s) // config.every_s

    last: Candidate | None = None
    try:
        for (shot_s, _), candidates in itertools.groupby(_detect_shots(span), get_interval):
            # Otherwise two intervals could each select a frame at their common boundary.
            earliest = last.frame.time_s + config.every_s / 2 if last and last.shot_s == shot_s else 0
            eligible = (candidate for candidate in candidates if candidate.frame.time_s >= earliest)
            if best := max(eligible, key=lambda candidate: _compute_laplacian_norm(candidate.gray), default=None):
                last = best
                yield best
    except av.FFmpegError as error:
        raise InvalidImageError(f"damaged video ({error.strerror})") from error
    if last is None:
        raise InvalidImageError(f"no frame could be decoded from {span.start_s:.0f} s to {span.end_s:.0f} s")
