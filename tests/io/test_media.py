import functools
import io
import itertools
import zipfile

import numpy as np
import pytest
from PIL import Image

from ganline.config.errors import UserError
from ganline.io.images import encode_png
from ganline.io.media import transform_media
from tests.data.factories import write_files
from tests.io.videos import make_chart, read_frames, write_video

invert_images = functools.partial(map, lambda image: 255 - image)


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_inputs_are_found_by_content_and_each_skip_is_logged(tmp_path, caplog):
    transport_stream = write_video(tmp_path / "a.ts").read_bytes()
    mp4 = write_video(tmp_path / "a.mp4").read_bytes()
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as members:
        members.writestr("zipped.3gp", mp4)
        members.writestr("__MACOSX/ignored.mp4", mp4)
    usable = {"00001.MTS": transport_stream, "bare": mp4, "misnamed.gif": mp4, "photo": encode_png(make_chart())}
    unusable = {
        "broken.mp4": mp4[:300],
        "broken.png": encode_png(make_chart())[:60],
        "broken.zip": b"PK",
        "empty.mov": b"",
        "notes.txt": b"notes\n" * 999,
        "playlist.m3u8": b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n00001.MTS\n#EXT-X-ENDLIST\n",
        "raw.CR3": mp4,
    }
    source = write_files(tmp_path / "in", usable | unusable | {"x.zip": archive.getvalue(), ".Trash/a.mp4": mp4})
    assert transform_media([source], tmp_path / "out", invert_images) == 5
    assert list_names(tmp_path / "out") == ["00001.mkv", "bare.mkv", "misnamed.mkv", "photo.png", "zipped.mkv"]
    assert len(read_frames(tmp_path / "out/zipped.mkv")) == 25
    assert sorted(message.split(":")[0] for message in caplog.messages) == [f"skipped {name}" for name in unusable]


def test_a_batching_transform_keeps_names_alpha_and_timing(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (5, 6, 8, 4), np.uint8)
    source = write_files(tmp_path / "in", {f"{index}.png": encode_png(image) for index, image in enumerate(images)})
    write_video(source / "video.mp4")
    batch_sizes = []

    def invert_batches(inputs):
        for batch in itertools.batched(inputs, 4, strict=False):
            batch_sizes.append(len(batch))
            yield from 255 - np.stack(batch)

    assert transform_media([source], tmp_path / "out", invert_batches) == 6
    assert batch_sizes == [4, 1, *[4] * 6, 1]
    for index, image in enumerate(images):
        expected = np.dstack([255 - image[..., :3], image[..., 3]])
        assert np.array_equal(Image.open(tmp_path / f"out/{index}.png"), expected)
    assert [frame.time for frame in read_frames(tmp_path / "out/video.mp4")] == pytest.approx(np.arange(25) / 25)


def test_a_repeated_command_adds_nothing(tmp_path):
    sources = [write_video(tmp_path / name, audio=["aac"]) for name in ("a.mp4", "b.mkv")]
    for _ in range(2):
        assert transform_media(sources, tmp_path / "out", invert_images) == 2
        assert list_names(tmp_path / "out") == ["a.mp4", "b.mkv"]


def test_a_missing_path_is_refused_before_any_work(tmp_path):
    with pytest.raises(UserError, match="absent does not exist"):
        transform_media([write_video(tmp_path / "a.mp4"), tmp_path / "absent"], tmp_path / "out", invert_images)
    assert not (tmp_path / "out").exists()


def test_no_usable_input_is_an_error(tmp_path, caplog):
    (tmp_path / "a.mp4").write_bytes(b"not a video")
    with pytest.raises(UserError, match="no readable image or video"):
        transform_media([tmp_path / "a.mp4"], tmp_path / "out", invert_images)
    assert "a.mp4: damaged video" in caplog.text
    assert list_names(tmp_path) == ["a.mp4"]


@pytest.mark.parametrize(
    "transform", [functools.partial(map, lambda image: image[1:]), lambda images: itertools.islice(images, 3)]
)
def test_a_faulty_transform_is_not_reported_as_a_bad_input(tmp_path, transform):
    with pytest.raises(ValueError, match="`transform`"):
        transform_media([write_video(tmp_path / "a.mp4")], tmp_path / "out", transform)
    assert list_names(tmp_path / "out") == []
