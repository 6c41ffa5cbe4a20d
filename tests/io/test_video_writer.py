import functools
import struct

import av
import numpy as np
import pytest

from ganline.config.errors import UserError
from ganline.io.media import transform_media
from ganline.io.video_writer import write_animation
from tests.io.videos import COLORS, make_chart, read_audio_bytes, read_frames, sample_quadrants, write_video

TIMES_MS = [0, 40, 80, 200, 240, 500]  # a variable rate, as phones record


def convert_video(source, function=np.copy):
    directory = source.with_name("output")
    assert transform_media([source], directory, functools.partial(map, function)) == 1
    (path,) = directory.iterdir()
    return path


def measure_audio_s(path):
    return sum(frame.samples / frame.sample_rate for frame in read_frames(path, "audio"))


@pytest.mark.parametrize(
    ("name", "suffix", "codec", "audio", "shape", "times_ms"),
    [
        ("a.MP4", ".mp4", "libx264", "aac", (32, 48), TIMES_MS),
        ("a.mov", ".mov", "libx264", "pcm_s16le", (32, 48), TIMES_MS),
        ("a.webm", ".mkv", "libvpx-vp9", "libopus", (33, 47), TIMES_MS),
        ("a.avi", ".mkv", "mpeg4", "pcm_s16le", (32, 48), None),
    ],
)
def test_audio_and_timing_are_kept(tmp_path, name, suffix, codec, audio, shape, times_ms):
    images = [np.full((*shape, 3), [30 * index, 60, 200], np.uint8) for index in range(6)]
    source = write_video(tmp_path / name, images, codec, [audio], times_ms)
    result = convert_video(source, lambda pixels: 255 - pixels)
    assert result.name == f"a{suffix}"
    for before, after in zip(read_frames(source), read_frames(result), strict=True):
        assert after.time == pytest.approx(before.time, abs=0.01)
        pixels = after.to_ndarray(format="rgb24")[: shape[0], : shape[1]]
        np.testing.assert_allclose(pixels, 255 - before.to_ndarray(format="rgb24"), atol=6)
    assert read_audio_bytes(result) == read_audio_bytes(source)


@pytest.mark.parametrize("shape", [(33, 47), (32, 47), (720, 16)])
def test_output_is_tagged_420_with_even_sides(tmp_path, shape):
    write_animation(tmp_path / "a.mp4", iter([make_chart(*shape)] * 5), 10)
    frame = read_frames(tmp_path / "a.mp4")[0]
    assert (frame.format.name, frame.height % 2, frame.width % 2) == ("yuv420p", 0, 0)
    assert (frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range) == (1, 1, 1, 1)
    np.testing.assert_allclose(sample_quadrants(frame.to_ndarray(format="rgb24")), COLORS, atol=6)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_frame_rate_states_its_true_duration(tmp_path, name):
    times_ms = [*range(0, 800, 40), 3000, 5000, 7000, 9000]
    source = write_video(tmp_path / name, [make_chart()] * 24, times_ms=times_ms, max_b_frames=0)
    with av.open(convert_video(source)) as container:
        assert container.duration / av.time_base == pytest.approx(9.04, abs=0.05)


@pytest.mark.parametrize(
    ("name", "codec", "audio", "options"),
    [("a.m2ts", "libx264", "pcm_bluray", {"mpegts_m2ts_mode": "1"}), ("a.vob", "mpeg2video", "pcm_dvd", None)],
)
def test_audio_that_the_container_cannot_hold_is_reencoded(tmp_path, name, codec, audio, options):
    result = convert_video(write_video(tmp_path / name, codec=codec, audio=[audio], options=options))
    assert measure_audio_s(result) == pytest.approx(1, abs=0.1)
    samples = np.concatenate([frame.to_ndarray() for frame in read_frames(result, "audio")], 1)
    assert samples.std() == pytest.approx(8000 / 32768 / 2**0.5, rel=0.1)


@pytest.mark.parametrize("audio", [("aac", "alac"), ("alac", "aac")])
def test_a_track_without_a_decoder_is_dropped_with_a_message(tmp_path, caplog, audio):
    source = write_video(tmp_path / "a.mov", audio=audio)
    source.write_bytes(source.read_bytes().replace(b"alac", b"apac"))
    with av.open(convert_video(source)) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"]
    assert "a.mov: dropped audio track" in caplog.text


@pytest.mark.parametrize(
    ("container", "codec", "audio"),
    [
        ("vob", "mpeg2video", "ac3"),
        ("mpegts", "libx264", "aac"),
        ("matroska", "libx264", "ac3"),
        ("vob", "mpeg2video", "pcm_dvd"),
    ],
)
def test_restarted_timestamps_stay_in_sync(tmp_path, container, codec, audio):
    options = {"live": "1"} if container == "matroska" else None  # only a stream of unknown size can be joined
    source = write_video(tmp_path / "joined", codec=codec, audio=[audio], container=container, options=options)
    source.write_bytes(source.read_bytes() * 4)
    result = convert_video(source)
    frames = read_frames(result)
    assert len(frames) == 100 and frames[-1].time == pytest.approx(4, abs=0.3)
    assert read_frames(result, "audio")[-1].time == pytest.approx(frames[-1].time, abs=0.1)
    assert measure_audio_s(result) == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_damaged_packets_do_not_discard_the_video(tmp_path, caplog, name):
    images = list(np.random.default_rng(0).integers(0, 256, (50, 32, 48, 3), np.uint8))
    source = write_video(tmp_path / name, images, audio=["aac"], gop_size=10)
    data = bytearray(source.read_bytes())
    with av.open(source) as container:
        for packet in list(container.demux(video=0))[22:25]:
            start = data.index(bytes(packet))
            data[start : start + packet.size] = b"\xff" * packet.size
    source.write_bytes(data)
    frames = read_frames(convert_video(source))
    assert len(frames) >= 40 and frames[-1].time == pytest.approx(1.96, abs=0.05)
    assert f"{name}: skipped 3 damaged packets" in caplog.text


def test_a_resolution_change_is_letterboxed(tmp_path):
    segments = [write_video(tmp_path / "a.ts", [make_chart(32, width)] * 10).read_bytes() for width in (64, 32)]
    (tmp_path / "a.ts").write_bytes(b"".join(segments))
    pixels = read_frames(convert_video(tmp_path / "a.ts"))[-1].to_ndarray(format="rgb24")
    np.testing.assert_allclose(sample_quadrants(pixels[:, 16:48]), COLORS, atol=8)
    assert pixels[:, :8].max() < 8


@pytest.mark.parametrize(
    ("matrix", "order"),
    [
        ((-1, 0, 0, 1), [1, 0, 3, 2]),
        ((1, 0, 0, -1), [2, 3, 0, 1]),
        ((0, 1, 1, 0), [0, 2, 1, 3]),
        ((0, 1, -1, 0), [2, 0, 3, 1]),
        ((0, -1, -1, 0), [3, 1, 2, 0]),
    ],
)
def test_the_display_matrix_is_applied(tmp_path, matrix, order):
    source = write_video(tmp_path / "a.mp4", [make_chart()] * 2)
    data = bytearray(source.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    source.write_bytes(data)
    pixels = read_frames(convert_video(source))[-1].to_ndarray(format="rgb24")
    np.testing.assert_allclose(sample_quadrants(pixels), COLORS[order], atol=8)


def test_an_animation_never_replaces_a_file(tmp_path):
    (tmp_path / "a.gif").write_bytes(b"earlier")
    with pytest.raises(UserError, match="already exists"):
        write_animation(tmp_path / "a.gif", iter([make_chart()]), 10)
    assert (tmp_path / "a.gif").read_bytes() == b"earlier"
