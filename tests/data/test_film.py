from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from ganline.config.errors import UserError
from ganline.data.cropping import film
from ganline.io.images import crop_center_square
from ganline.io.video import Frame
from tests.data.factories import crop_source, make_image, make_png, make_zip, write_files

RATE = 10
SCENES = [make_image(seed, 96, 160, block=16) for seed in range(6)]


def write_video(path, shots, codec="libx264", aspect=None, rotation=0, frames_per_shot=RATE):
    """Write a video in which each shot lasts `frames_per_shot` frames."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=RATE, options={"crf": "12"} if codec == "libx264" else {"b": "4M"})
        stream.codec_context.height, stream.codec_context.width = shots[0].shape[:2]
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in np.repeat(shots, frames_per_shot, 0):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
        container.mux(stream.encode())
    return path


def identify_scenes(result):
    """Return the index of the scene in each image, or None if none matches upright and undistorted."""
    expected = np.array([crop_center_square(scene, 16) for scene in SCENES], int)
    distances = [np.abs(expected - pixels).mean((1, 2, 3)) for pixels in result.pixels]
    return [int(distance.argmin()) if distance.min() < 10 else None for distance in distances]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("b [1080p]: 映画.MKV", "libx264"), ("c.avi", "mpeg4"), ("d.ts", "libx264")],
)
def test_one_frame_for_each_shot(tmp_path, name, codec):
    result = crop_source(write_video(tmp_path / name, SCENES, codec, frames_per_shot=7), layout="film")
    assert identify_scenes(result) == [0, 1, 2, 3, 4, 5]
    assert not result.skipped


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_spans_lose_no_shot(tmp_path, monkeypatch, name):
    monkeypatch.setattr(film, "SPAN_S", 4)
    assert identify_scenes(
        crop_source(write_video(tmp_path / name, SCENES, frames_per_shot=20), layout="film")
    ) == list(range(6))


def test_blank_blurred_and_repeated_frames_are_dropped(tmp_path):
    credits = cv2.putText(np.zeros_like(SCENES[0]), "THE END", (40, 50), 0, 0.5, (255, 255, 255))
    shots = [SCENES[0], credits, cv2.GaussianBlur(SCENES[1], (0, 0), 3), np.full_like(credits, 250), SCENES[2]]
    result = crop_source(write_video(tmp_path / "a.mp4", [*shots, SCENES[0] - 2]), layout="film")
    assert identify_scenes(result) == [0, 2]
    assert [reason.split()[0] for reason in result.skipped.values()] == ["blank", "blurred", "blank", "near-duplicate"]


def test_a_long_shot_gives_several_frames_in_one_split(tmp_path):
    wide = make_image(9, 96, 480, block=16)
    path = write_video(tmp_path / "a.mp4", [wide[:, 2 * n : 2 * n + 160] for n in range(80)], frames_per_shot=1)
    result = crop_source(path, layout="film", crops=3, holdout=0.5)
    assert len(result.rows) == 4 * 3
    assert len({row.split for row in result.rows}) == 1


@pytest.mark.parametrize("bars", [(40, 0), (0, 48), (24, 24)])
def test_black_bars_and_their_subtitles_are_removed(tmp_path, bars):
    shots = [np.pad(scene, [(bars[0],) * 2, (bars[1],) * 2, (0, 0)]) for scene in SCENES[:2]]
    if bars[0]:
        cv2.putText(shots[1], "Hello there", (40, len(shots[1]) - 5), 0, 0.4, (255, 255, 255))
    result = crop_source(write_video(tmp_path / "a.mp4", shots), layout="film")
    assert identify_scenes(result) == [0, 1]
    assert min(pixels.max(-1).min() for pixels in result.pixels) > 30


@pytest.mark.parametrize("degrees", [90, -90, 180])
def test_rotation_is_honoured(tmp_path, degrees):
    stored = [np.rot90(scene, -degrees // 90) for scene in SCENES[:2]]
    assert identify_scenes(crop_source(write_video(tmp_path / "a.mp4", stored, rotation=degrees), layout="film")) == [
        0,
        1,
    ]


def test_pixel_aspect_is_honoured(tmp_path):
    path = write_video(tmp_path / "a.mp4", [scene[:, ::2] for scene in SCENES[:2]], aspect=Fraction(2))
    assert identify_scenes(crop_source(path, layout="film")) == [0, 1]


def test_an_interlaced_frame_is_made_from_one_field():
    interlaced = SCENES[0].copy()
    interlaced[1::2] = SCENES[1][1::2]
    graph = av.filter.Graph()
    source = graph.add_buffer(width=160, height=96, format="rgb24", time_base=Fraction(1, RATE))
    graph.link_nodes(source, graph.add("setfield", "tff"), graph.add("buffersink")).configure()
    graph.push(av.VideoFrame.from_ndarray(interlaced, "rgb24"))
    stored = graph.pull()
    assert np.abs(Frame(stored, 0, 1).render_image().astype(int) - SCENES[0]).mean() < 5


def test_opening_and_credits_are_skipped_by_time(tmp_path):
    path = write_video(tmp_path / "a.mp4", SCENES)
    assert identify_scenes(crop_source(path, layout="film", film={"skip_start_s": 1, "skip_end_s": 2})) == [1, 2, 3]
    with pytest.raises(UserError, match="leave nothing of its 6 s"):
        crop_source(path, layout="film", film={"skip_start_s": 90})


def test_a_directory_of_videos_with_other_files(tmp_path):
    whole = write_video(tmp_path / "in" / "one.mp4", SCENES[:2]).read_bytes()
    packed = make_zip({"two.mkv": write_video(tmp_path / "two.mkv", SCENES[2:4]).read_bytes()})
    files = {"broken.mp4": whole[:500], "cover.png": make_png(0), "one.nfo": "notes\n" * 999, "more.zip": packed}
    result = crop_source(
        write_files(tmp_path / "in", files | {"one.srt": "1\n00:00:01,000 --> 00:00:02,000\nHi\n"}), layout="film"
    )
    assert identify_scenes(result) == [2, 3, 0, 1]
    assert result.skipped["broken.mp4"].startswith("damaged video")
    assert set(result.skipped) == {"broken.mp4", "cover.png", "one.nfo", "one.srt"}


@pytest.mark.parametrize(("suffix", "codec"), [("ts", "libx264"), ("vob", "mpeg2video")])
@pytest.mark.parametrize("span_s", [4, 60])
def test_restarted_timestamps_lose_no_shot(tmp_path, monkeypatch, suffix, codec, span_s):
    monkeypatch.setattr(film, "SPAN_S", span_s)
    segments = [
        write_video(tmp_path / f"segment.{suffix}", shots, codec, frames_per_shot=20).read_bytes()
        for shots in (SCENES[:3], SCENES[3:])
    ]
    (tmp_path / "joined").write_bytes(b"".join(segments))
    result = crop_source(tmp_path / "joined", layout="film", film={"every_s": 3})
    assert identify_scenes(result) == [0, 1, 2, 3, 4, 5]
