"""Recognizing a video by its content, and rendering its frames as a player would."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from ganline.io.archives import ARCHIVE_ERRORS, SourceFile
from ganline.io.color import convert_to_srgb, needs_conversion
from ganline.io.images import InvalidImageError, NotAnImageError, resize_image
from ganline.io.inputs import get_unsupported_reason, has_video_suffix

# FFmpeg also plays text files, single images and playlists.
NON_VIDEO_FORMATS = ("tty", "bin", "adf", "idf", "ico", "image2", "_pipe", "hls", "dash", "concat")
STILL_IMAGE_BRANDS = ("heic", "heix", "mif1", "avif")
MIN_PROBE_SCORE = 25  # of 100; FFmpeg calls lower scores a possible misdetection
UNSPECIFIED_COLORSPACE = 2  # H.273


@contextmanager
def open_video(path: str) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Yield the container at the absolute `path`, and its widest video stream."""
    # The whitelist keeps a playlist from reaching the network.
    with av.open(path, options={"protocol_whitelist": "file"}) as container:
        streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if (
            not streams
            or container.format.name.endswith(NON_VIDEO_FORMATS)
            or container.metadata.get("major_brand") in STILL_IMAGE_BRANDS
            or (container.probe_score < MIN_PROBE_SCORE and not has_video_suffix(path))
        ):
            raise NotAnImageError("not a video")
        if not (decodable := [stream for stream in streams if stream.codec_context]):
            raise InvalidImageError("FFmpeg has no decoder for its video codec")
        yield container, max(decodable, key=lambda stream: stream.codec_context.width)


def materialize_video(file: SourceFile, temp_directory: Path) -> Path:
    """Return a path for `open_video`, extracting `file` into `temp_directory` if it is in an archive.

    Raises:
        NotAnImageError: `file` is not a video.
        InvalidImageError: `file` is a video that cannot be opened.
    """
    if reason := get_unsupported_reason(file.name):
        raise NotAnImageError(reason)
    try:
        path = file.materialize_file(temp_directory)
        with open_video(str(path)):
            return path
    except (av.FFmpegError, *ARCHIVE_ERRORS) as error:
        if has_video_suffix(file.name):
            raise InvalidImageError(f"damaged video ({getattr(error, 'strerror', error)})") from error
        raise NotAnImageError("not a video") from error


def _apply_display_matrix(pixels: np.ndarray, frame: av.VideoFrame) -> np.ndarray:
    """Apply the flips and quarter turns of the matrix that maps (x, y) to (ax + cy, bx + dy)."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) + abs(c) > abs(a) + abs(d):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


class Frame:
    """A decoded frame. Conversion to RGB at full size is slow, so it is deferred until `render_image`."""

    def __init__(self, frame: av.VideoFrame, time_s: float, pixel_aspect: float) -> None:
        self.frame, self.time_s, self.pixel_aspect = frame, time_s, pixel_aspect

    def render_preview(self, max_side: int, reformatter: VideoReformatter) -> np.ndarray:
        """Return a downscaled sRGB image, without applying the display matrix or the pixel aspect ratio."""
        scale = min(1, max_side / max(self.frame.width, self.frame.height))
        width, height = math.ceil(self.frame.width * scale), math.ceil(self.frame.height * scale)
        return self._convert_to_srgb(reformatter, width, height, "AREA")

    def render_image(self) -> np.ndarray:
        """Return the upright, deinterlaced sRGB image with square pixels."""
        width, height = self.frame.width, self.frame.height
        pixels = self._convert_to_srgb(VideoReformatter(), width, height, None)
        shape = round(height / min(self.pixel_aspect, 1)), round(width * max(self.pixel_aspect, 1))
        if self.frame.interlaced_frame:
            pixels = pixels[::2]
        if pixels.shape[:2] != shape:
            pixels = resize_image(pixels, *shape)
        return np.ascontiguousarray(_apply_display_matrix(pixels, self.frame))

    def _convert_to_srgb(
        self, reformatter: VideoReformatter, width: int, height: int, interpolation: str | None
    ) -> np.ndarray:
        frame, tags = self.frame, (self.frame.color_primaries, self.frame.color_trc)
        colorspace = None
        if frame.colorspace == UNSPECIFIED_COLORSPACE and not frame.format.is_rgb:
            is_hd = frame.width >= 1280 or frame.height > 576
            colorspace = "ITU709" if is_hd else None  # libswscale's default is BT.601
        pixel_format = "rgb48le" if needs_conversion(*tags) else "rgb24"
        pixels = reformatter.reformat(
            frame, width, height, pixel_format, src_colorspace=colorspace, interpolation=interpolation
        ).to_ndarray()
        return convert_to_srgb(pixels, *tags) if needs_conversion(*tags) else pixels
