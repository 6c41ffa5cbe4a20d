"""A video's true duration, and its frames within a time range. Times count from its first frame."""

import functools
import itertools
from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av

from ganline.io.images import InvalidImageError
from ganline.io.video import Frame, open_video
from ganline.io.video_packets import PacketReader, allows_discontinuities, convert_to_seconds

SEEK_MARGINS_S = (0, 3, 15, 60)


class SeekPoint(NamedTuple):
    time_s: float
    byte_offset: int
    timestamp_offset_s: Fraction


class PacketIndex(NamedTuple):
    duration_s: float
    seek_points: list[SeekPoint]


def _get_start_s(stream: av.VideoStream) -> Fraction:
    return convert_to_seconds(stream.start_time or 0, stream.time_base)


@functools.lru_cache(maxsize=8)
def _build_packet_index(path: str, modified_ns: int) -> PacketIndex:
    duration_s, seek_points = 0.0, []
    with open_video(path) as (container, stream):
        reader = PacketReader(container, [stream], -_get_start_s(stream))
        for packet in reader.read_packets():
            if packet.pts is not None:
                time_s = float(packet.pts * packet.time_base)
                duration_s = max(duration_s, time_s + float((packet.duration or 1) * packet.time_base))
                if packet.is_keyframe and packet.pos is not None:
                    seek_points.append(SeekPoint(time_s, packet.pos, reader.offsets_s[stream.index]))
    return PacketIndex(duration_s, seek_points)


def _get_packet_index(path: str) -> PacketIndex:
    return _build_packet_index(path, Path(path).stat().st_mtime_ns)


def measure_duration_s(path: str) -> float:
    with open_video(path) as (container, stream):
        if not allows_discontinuities(container):
            if stream.duration:  # the audio may be longer
                return float(convert_to_seconds(stream.duration, stream.time_base))
            if container.duration:  # a screen recording often states none
                return container.duration / av.time_base
    if not (duration_s := _get_packet_index(path).duration_s):
        raise InvalidImageError("it has no timestamps; save it as MP4 or MKV")
    return duration_s


def _decode_frames_from(path: str, seek_s: float) -> Generator[Frame]:
    with open_video(path) as (container, stream):
        offset_s = -_get_start_s(stream)
        if seek_s > 0 and allows_discontinuities(container):  # a timestamp may occur several times
            if earlier := [point for point in _get_packet_index(path).seek_points if point.time_s <= seek_s]:
                container.seek(earlier[-1].byte_offset, unsupported_byte_offset=True)
                offset_s = earlier[-1].timestamp_offset_s
        elif seek_s > 0:
            container.seek(int((seek_s - offset_s) * av.time_base))
        reader = PacketReader(container, [stream], offset_s)
        for packet in reader.read_packets():
            for frame in reader.decode_packet(packet) or ():
                if frame.time is not None and not frame.is_corrupt:
                    yield Frame(frame, round(frame.time, 6), float(stream.sample_aspect_ratio or 1))


def decode_frames(path: str, start_s: float, end_s: float) -> Iterator[Frame]:
    """Yield the undamaged frames with `start_s <= time_s < end_s`."""
    # A seek may land after the key frame that `start_s` needs: then seek further back.
    for margin_s in (*SEEK_MARGINS_S, start_s):
        with closing(_decode_frames_from(path, start_s - margin_s)) as frames:
            first = next(frames, None)
            if first and (first.time_s <= start_s or margin_s >= start_s):
                for frame in itertools.chain([first], frames):
                    if frame.time_s >= end_s:
                        break
                    if frame.time_s >= start_s:
                        yield frame
                return
