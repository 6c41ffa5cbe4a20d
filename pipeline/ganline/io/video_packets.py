"""Demuxing and decoding that continue past damaged data and timestamp discontinuities."""

import collections
from collections.abc import Generator, Iterator, Sequence
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer
from av.stream import Stream

MAX_BACKWARD_JUMP_S = 0.1
MAX_FORWARD_JUMP_S = 10  # FFmpeg's own threshold; applies only to formats that allow discontinuities
MAX_STREAM_SKEW_S = 1
MAX_CONSECUTIVE_ERRORS = 100


def allows_discontinuities(container: InputContainer) -> bool:
    """Return whether timestamps may restart, as in MPEG-TS and VOB. The stated duration is then unreliable."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def convert_to_seconds(ticks: int, time_base: Any) -> Fraction:
    return Fraction(ticks * time_base.numerator, time_base.denominator)


class PacketReader:
    """Reads the packets of `streams`, with their timestamps shifted onto one continuous timeline.

    Attributes:
        offsets_s: The current shift of each stream, by index.
        error_count: The number of packets that could not be demuxed or decoded.
    """

    def __init__(self, container: InputContainer, streams: Sequence[Stream], offset_s: Fraction) -> None:
        self.container, self.streams = container, streams
        self.offsets_s = {stream.index: offset_s for stream in streams}
        self.error_count = 0
        self._allows_discontinuities = allows_discontinuities(container)
        self._previous_s: dict[int, Fraction] = {}
        self._end_s: dict[int, Fraction] = collections.defaultdict(Fraction)

    def read_packets(self) -> Generator[av.Packet]:
        """Yield the packets in file order. The last ones are empty, and flush the decoders."""
        for packet in self._demux_packets():
            if packet.size:
                self._shift_timestamps(packet)
                yield packet
        for stream in self.streams:
            flush_packet: av.Packet = av.Packet()
            flush_packet.stream, flush_packet.time_base = stream, stream.time_base
            yield flush_packet

    def decode_packet(self, packet: av.Packet) -> list[Any] | None:
        """Return the frames that `packet` completes, or None if it is damaged."""
        try:
            return packet.decode()
        except av.FFmpegError:
            self.error_count += 1
            return None

    def _demux_packets(self) -> Iterator[av.Packet]:
        consecutive_errors = 0
        while consecutive_errors < MAX_CONSECUTIVE_ERRORS:
            try:
                for packet in self.container.demux(*self.streams):
                    consecutive_errors = 0
                    yield packet
                return
            except av.FFmpegError:
                consecutive_errors += 1
                self.error_count += 1

    def _shift_timestamps(self, packet: av.Packet) -> None:
        index, time_base = packet.stream_index, packet.time_base
        if packet.dts is not None:
            stored_s = convert_to_seconds(packet.dts, time_base)
            if index in self._previous_s:
                jump_s = stored_s + self.offsets_s[index] - self._previous_s[index]
                if self._is_discontinuity(jump_s, packet):
                    self.offsets_s[index] = self._choose_offset(index, stored_s)
            self._previous_s[index] = stored_s + self.offsets_s[index]
            self._end_s[index] = self._previous_s[index] + convert_to_seconds(packet.duration or 1, time_base)
        shift = round(self.offsets_s[index] / convert_to_seconds(1, time_base))
        packet.pts, packet.dts = (None if ticks is None else ticks + shift for ticks in (packet.pts, packet.dts))

    def _is_discontinuity(self, jump_s: Fraction, packet: av.Packet) -> bool:
        if self._allows_discontinuities:
            return not -MAX_BACKWARD_JUMP_S <= jump_s <= MAX_FORWARD_JUMP_S
        # Elsewhere a forward jump is a pause, and the dts that FFmpeg infers for B-frames may decrease.
        return jump_s < -MAX_BACKWARD_JUMP_S and packet.is_keyframe

    def _choose_offset(self, index: int, stored_s: Fraction) -> Fraction:
        """Prefer the offset of a stream that has already passed the discontinuity, to stay in sync with it."""
        end_s = max(self._end_s.values())
        for offset_s in self.offsets_s.values():
            is_continuous = self._end_s[index] - MAX_STREAM_SKEW_S <= stored_s + offset_s <= end_s + MAX_STREAM_SKEW_S
            if offset_s != self.offsets_s[index] and is_continuous:
                return offset_s
        return end_s - stored_s
