"""Carrying a video's audio tracks into an output container, by copying or by re-encoding as AAC."""

import io
from collections.abc import Iterable
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer

AAC_SAMPLE_RATE = 48_000
AAC_BITS_PER_CHANNEL_S = 96_000
AAC_LAYOUTS = {1: "mono", 6: "5.1"}  # by channel count; any other is mixed to stereo
MAX_DRIFT_S = 0.05


class CopiedTrack:
    def __init__(self, output: OutputContainer, source: av.AudioStream) -> None:
        self.output, self.stream = output, output.add_stream_from_template(source)
        self._previous_dts: int | None = None

    def write_packet(self, packet: av.Packet, frames: list[av.AudioFrame]) -> None:
        if not packet.size or packet.dts is None:
            return
        if self._previous_dts is None or packet.dts > self._previous_dts:  # joined segments may overlap
            self._previous_dts, packet.stream = packet.dts, self.stream
            self.output.mux(packet)

    def flush_encoder(self) -> None:
        """Copied packets are not buffered."""


class EncodedTrack:
    def __init__(self, output: OutputContainer, source: av.AudioStream) -> None:
        self.output, self.layout = (output, av.AudioLayout(AAC_LAYOUTS.get(source.codec_context.channels, "stereo")))
        self.stream = output.add_stream("aac", AAC_SAMPLE_RATE, layout=self.layout)
        self.stream.codec_context.bit_rate = AAC_BITS_PER_CHANNEL_S * self.layout.nb_channels
        self._sample_count = 0
        self._input_format: tuple[str, str, int] | None = None
        self._resampler = av.AudioResampler("fltp", self.layout, AAC_SAMPLE_RATE)

    def write_packet(self, packet: av.Packet, frames: list[av.AudioFrame]) -> None:
        for frame in frames:
            gap_s = 0 if frame.time is None else frame.time - self._sample_count / AAC_SAMPLE_RATE
            if gap_s < -MAX_DRIFT_S:
                continue
            if gap_s > MAX_DRIFT_S:
                self._encode_silence(round(gap_s * AAC_SAMPLE_RATE))
            input_format = frame.format.name, frame.layout.name, frame.sample_rate
            if input_format != self._input_format:  # broadcasts switch between stereo and 5.1
                self._input_format = input_format
                self._resampler = av.AudioResampler("fltp", self.layout, AAC_SAMPLE_RATE)
            self._encode_frames(self._resampler.resample(frame))

    def flush_encoder(self) -> None:
        self._encode_frames(self._resampler.resample(None))
        self.output.mux(self.stream.encode())

    def _encode_silence(self, sample_count: int) -> None:
        for start in range(0, sample_count, AAC_SAMPLE_RATE):
            shape = self.layout.nb_channels, min(AAC_SAMPLE_RATE, sample_count - start)
            frame = av.AudioFrame.from_ndarray(np.zeros(shape, np.float32), "fltp", self.layout.name)
            frame.sample_rate = AAC_SAMPLE_RATE
            self._encode_frames([frame])

    def _encode_frames(self, frames: Iterable[av.AudioFrame]) -> None:
        for frame in frames:
            frame.time_base, frame.pts = Fraction(1, AAC_SAMPLE_RATE), self._sample_count
            self._sample_count += frame.samples
            self.output.mux(self.stream.encode(frame))


def _can_copy_stream(source: av.AudioStream, format_name: str) -> bool:
    """Write a trial header: a muxer's list of codecs also has those that it refuses there."""
    try:
        with av.open(io.BytesIO(), "w", format=format_name) as trial:
            trial.add_stream_from_template(source)
            trial.start_encoding()
    except av.FFmpegError, ValueError:
        return False
    return True


def add_audio_track(output: OutputContainer, source: av.AudioStream) -> CopiedTrack | EncodedTrack:
    """Add a track to `output` that copies `source` if the container allows, and otherwise re-encodes it."""
    track = (CopiedTrack if _can_copy_stream(source, output.format.name) else EncodedTrack)(output, source)
    track.stream.metadata.update({key: value for key, value in source.metadata.items() if key in ("language", "title")})
    return track
