"""Writing video that phones and browsers play: a transformed video with its audio, or an animation."""

import logging
from collections.abc import Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc, Interpolation, VideoReformatter
from PIL import Image, ImageOps
from tqdm import tqdm

from ganline.io.audio_tracks import add_audio_track
from ganline.io.files import create_file_atomically
from ganline.io.images import InvalidImageError, convert_channels
from ganline.io.threads import map_in_threads, prefetch_items
from ganline.io.transforms import Transform, apply_transform
from ganline.io.video import Frame, open_video
from ganline.io.video_packets import PacketReader, convert_to_seconds

logger = logging.getLogger(__name__)

TICKS_PER_S = 90_000
DEFAULT_FRAME_RATE = 25
MIN_FRAME_INTERVAL_S = 0.002  # distinct in Matroska, whose unit is 1 ms
BT709_MATRIX = 1  # H.273
# With B-frames, the MP4 muxer states a wrong duration for a variable frame rate.
X264_OPTIONS = {"crf": "18", "bf": "0"}

type AudioPacket = tuple[av.Packet, list[av.AudioFrame]]


class _FrameMetadata(NamedTuple):
    time_s: float
    duration_s: float
    preceding_audio: list[AudioPacket]


def _open_output(path: Path) -> OutputContainer:
    # bitexact omits Matroska's random ids. faststart lets playback begin during a download.
    options = {"fflags": "+bitexact"} if path.suffix == ".mkv" else {"movflags": "+faststart"}
    return av.open(str(path.absolute()), "w", container_options=options)


class _VideoEncoder:
    """Encodes H.264 in 4:2:0 with BT.709 tags, at the size of the first image rounded up to even."""

    def __init__(self, output: OutputContainer, frame_rate: Fraction) -> None:
        self.output, self.frame_count = output, 0
        self.stream = output.add_stream("libx264", frame_rate, X264_OPTIONS)
        codec = self.stream.codec_context
        codec.pix_fmt, codec.time_base, codec.thread_type = "yuv420p", Fraction(1, TICKS_PER_S), "FRAME"
        codec.colorspace, codec.color_range = BT709_MATRIX, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        self._reformatter = VideoReformatter()
        self._durations: dict[int | None, int] = {}  # by pts; the encoder does not pass them on

    def encode_image(self, image: np.ndarray, time_s: float, duration_s: float) -> None:
        codec, image = self.stream.codec_context, convert_channels(image, 3)
        if image.shape[0] % 2 or image.shape[1] % 2:
            image = np.pad(image, [(0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)], "edge")
        if not self.frame_count:
            codec.height, codec.width = image.shape[:2]
        elif image.shape[:2] != (codec.height, codec.width):  # the source changed its resolution
            image = np.asarray(ImageOps.pad(Image.fromarray(image), (codec.width, codec.height)))
        frame = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24"),
            format="yuv420p",
            dst_colorspace="ITU709",
            dst_color_range=ColorRange.MPEG,
            interpolation=Interpolation.BILINEAR | Interpolation.ACCURATE_RND,
        )
        frame.time_base, frame.pts = Fraction(1, TICKS_PER_S), round(time_s * TICKS_PER_S)
        self._durations[frame.pts] = max(round(duration_s * TICKS_PER_S), 1)
        self.frame_count += 1
        self._mux_packets(self.stream.encode(frame))

    def flush_encoder(self) -> None:
        self._mux_packets(self.stream.encode())

    def _mux_packets(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts)
            self.output.mux(packet)


def write_animation(path: Path, images: Iterator[np.ndarray], fps: int) -> None:
    """Write `images` to the new file `path`, as a GIF if that is its suffix, and otherwise as H.264."""
    with create_file_atomically(path) as partial:
        if path.suffix.lower() == ".gif":
            frames = (Image.fromarray(convert_channels(image, 3)) for image in images)
            duration_ms = round(100 / fps) * 10
            next(frames).save(partial, save_all=True, append_images=frames, duration=duration_ms, loop=0)
            return
        with _open_output(partial) as output:
            encoder = _VideoEncoder(output, Fraction(fps))
            for index, image in enumerate(images):
                encoder.encode_image(image, index / fps, 1 / fps)
            encoder.flush_encoder()


class _VideoSource:
    """Decodes a video's frames with strictly increasing times, and collects the audio between them."""

    def __init__(self, container: InputContainer, stream: av.VideoStream, name: str) -> None:
        self.container, self.stream = container, stream
        self.frame_rate = Fraction(str(stream.guessed_rate or DEFAULT_FRAME_RATE))
        self.audio_streams = []
        for audio in container.streams.audio:
            if audio.codec_context and audio.codec_context.sample_rate:
                self.audio_streams.append(audio)
            else:
                logger.warning("%s: dropped audio track %d, which FFmpeg cannot decode", name, audio.index)
        start_s = Fraction(container.start_time or 0, av.time_base)
        self.reader = PacketReader(container, [stream, *self.audio_streams], -start_s)
        self.pending_audio: list[AudioPacket] = []

    def read_frames(self) -> Iterator[tuple[_FrameMetadata, np.ndarray]]:
        nominal_duration_s = float(1 / self.frame_rate)
        previous: _FrameMetadata | None = None
        for packet in self.reader.read_packets():
            if (frames := self.reader.decode_packet(packet)) is None:
                continue
            if packet.stream_index != self.stream.index:
                self.pending_audio.append((packet, frames))
                continue
            for frame in frames:
                duration_s = float(convert_to_seconds(frame.duration or 0, self.stream.time_base))
                duration_s = duration_s if duration_s > 0 else nominal_duration_s
                time_s = self._choose_time_s(frame, previous)
                previous, self.pending_audio = _FrameMetadata(time_s, duration_s, self.pending_audio), []
                yield (previous, Frame(frame, time_s, float(self.stream.sample_aspect_ratio or 1)).render_image())

    def _choose_time_s(self, frame: av.VideoFrame, previous: _FrameMetadata | None) -> float:
        # AVI stores no presentation times, and those that FFmpeg infers for B-frames are out of order.
        ticks = frame.dts if self.container.format.name == "avi" else frame.pts
        if ticks is None:
            return previous.time_s + previous.duration_s if previous else 0
        time_s = float(convert_to_seconds(ticks, self.stream.time_base))
        return max(time_s, previous.time_s + MIN_FRAME_INTERVAL_S if previous else 0)


def transform_video(source_path: Path, directory: Path, transform: Transform, name: str) -> Path:
    """Write the video with its frames transformed, keeping its timing and audio, and return its path.

    Args:
        source_path: The absolute path of the input.
        directory: A temporary directory for the result: MP4 or MOV if `name` says so, and otherwise MKV.
        transform: See `transform_media`. Decoding and encoding run in threads beside it.
        name: The input's file name.

    Raises:
        InvalidImageError: The input has no decodable frame, or cannot be converted.
    """
    suffix = PurePosixPath(name).suffix.lower()
    path = directory / f"video{suffix if suffix in ('.mp4', '.mov') else '.mkv'}"
    try:
        with open_video(str(source_path)) as (container, stream):
            source = _VideoSource(container, stream, name)
            with _open_output(path) as output:
                _transcode_streams(source, output, transform, name)
    except av.FFmpegError as error:
        if isinstance(error, OSError):  # such as a full disk, which is no fault of this input
            raise
        raise InvalidImageError(f"the video cannot be converted ({error.strerror})") from error
    if source.reader.error_count:
        logger.warning("%s: skipped %d damaged packets", name, source.reader.error_count)
    return path


def _transcode_streams(source: _VideoSource, output: OutputContainer, transform: Transform, name: str) -> None:
    encoder = _VideoEncoder(output, source.frame_rate)
    tracks = {audio.index: add_audio_track(output, audio) for audio in source.audio_streams}

    def write_audio(packets: list[AudioPacket]) -> None:
        for packet, frames in packets:
            tracks[packet.stream_index].write_packet(packet, frames)

    def write_frame(item: tuple[_FrameMetadata, np.ndarray]) -> None:
        metadata, image = item
        encoder.encode_image(image, metadata.time_s, metadata.duration_s)  # first: it sets the frame size
        write_audio(metadata.preceding_audio)

    # Both threads must stop before the containers close.
    with (
        closing(prefetch_items(source.read_frames())) as frames,
        closing(map_in_threads(write_frame, apply_transform(transform, frames), thread_count=1)) as writes,
    ):
        for _ in tqdm(writes, name, source.stream.frames or None, unit="frame", disable=None):
            pass
    if not encoder.frame_count:
        raise InvalidImageError("damaged video (no frame can be decoded)")
    write_audio(source.pending_audio)
    encoder.flush_encoder()
    for track in tracks.values():
        track.flush_encoder()
