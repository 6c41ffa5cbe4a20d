"""Which crop and which mask each input gets."""

import logging
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from ganline.config.errors import UserError
from ganline.faces import landmarks
from ganline.faces.targets import InputCropper
from ganline.io.images import crop_center_square, resize_image
from ganline.projection.targets import load_targets
from tests.data.factories import crop_image
from tests.faces.test_faces import ASTRONAUT, HILLS

SIZE = 32
PHOTO = np.ascontiguousarray(ASTRONAUT[: len(ASTRONAUT) * 3 // 4])
needs_dlib = pytest.mark.usefixtures("dlib_model")


def write_images(directory, images):
    """A number stands for an image of that grey level."""
    for name, pixels in images.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.full((SIZE, SIZE), pixels, np.uint8) if isinstance(pixels, int) else pixels
        Image.fromarray(pixels).save(directory / name)
    return directory


def read_targets(*paths, training_faces=None, size=SIZE, faces="auto", limit=None):
    generator = SimpleNamespace(size=size, channels=3)
    gan = SimpleNamespace(generator=generator, model=SimpleNamespace(faces=training_faces))
    return load_targets(paths, gan, faces, "none", limit)


def get_mask_levels(targets):
    """Map each image's grey level to that of its mask."""
    return {t.pixels.max(): None if t.mask is None else t.mask.max() for t in targets}


@pytest.mark.parametrize("layout", ["tree", "zip", "gztar", "directories", "files", "glob"])
def test_a_mask_matches_by_directory_and_stem(tmp_path, layout):
    images = {"ann/1.png": 1, "bob/1.png": 2, "bob/1.mask.png": 20, "eve/1.bmp": 3, "eve/1.MASK.png": 30}
    root = write_images(tmp_path / "photos", images)
    paths = {
        "tree": [root],
        "directories": sorted(root.iterdir()),
        "files": sorted(root.glob("*/1.???")),
        "glob": sorted(root.glob("*/*")),
    }.get(layout) or [Path(shutil.make_archive(tmp_path / "archive", layout, root))]
    assert get_mask_levels(read_targets(*paths)) == {1: None, 2: 20, 3: 30}


def test_long_names_with_a_common_prefix_keep_their_own_masks(tmp_path):
    prefix = "[x]" * 30
    write_images(tmp_path, {f"{prefix}a.png": 1, f"{prefix}b.png": 2, f"{prefix}b.mask.png": 20})
    assert get_mask_levels(read_targets(*tmp_path.glob("*[ab].png"))) == {1: None, 2: 20}


def test_a_mask_after_the_limit_is_used(tmp_path):
    write_images(tmp_path, {"1.bmp": 1, "1.mask.png": 10, "2.png": 2})
    assert get_mask_levels(read_targets(tmp_path, limit=1)) == {1: 10}


def test_a_mask_in_another_directory_applies_only_if_it_is_named(tmp_path, caplog):
    write_images(tmp_path, {"ann/1.png": 1, "masks/1.mask.png": 10})
    assert get_mask_levels(read_targets(tmp_path)) == {1: None}
    assert "skipped masks/1.mask.png" in caplog.text
    assert get_mask_levels(read_targets(tmp_path / "ann", tmp_path / "masks/1.mask.png")) == {1: 10}
    write_images(tmp_path, {"bob/1.png": 2})
    with pytest.raises(UserError, match=r"1\.mask\.png is ambiguous"):
        read_targets(*sorted(tmp_path.iterdir()))


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ({"1.mask.png": 1}, "Every input is a mask"),
        ({"1.png": 1, "1.mask.png": 1, "1.mask.bmp": 2}, "different masks of one image"),
        ({"1.png": 1, "1.mask.png": np.zeros((40, 60), np.uint8)}, r"1\.mask\.png is 60 × 40"),
    ],
)
def test_an_unusable_mask_is_rejected(tmp_path, images, message):
    with pytest.raises(UserError, match=message):
        read_targets(write_images(tmp_path, images))


@needs_dlib
@pytest.mark.parametrize("faces", ["none", "dlib"])
@pytest.mark.parametrize("divisor", [1, 2])
def test_a_mask_follows_the_crop_of_its_image(tmp_path, faces, divisor):
    """The mask is the photo's green channel, so its crop must be the green channel of the target."""
    mask = resize_image(PHOTO, *(side // divisor for side in PHOTO.shape[:2]))[..., 1]
    [target] = read_targets(write_images(tmp_path, {"a.png": PHOTO, "a.mask.png": mask}), faces=faces)
    np.testing.assert_array_equal(target.pixels, crop_image(PHOTO, SIZE, None if faces == "none" else faces))
    assert np.abs(target.mask[..., 0] - target.pixels[..., 1].astype(int)).mean() <= 4 * (divisor - 1)


@needs_dlib
def test_a_saved_mask_is_not_cropped_again(tmp_path):
    mask = np.tri(SIZE, dtype=np.uint8) * 255
    [target] = read_targets(write_images(tmp_path, {"a.png": ASTRONAUT, "a.mask.png": mask}), faces="dlib")
    np.testing.assert_array_equal(target.mask[..., 0], mask)


@needs_dlib
def test_an_unknown_crop_aligns_only_a_face_that_is_not_aligned(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    aligned, hills = crop_image(ASTRONAUT, 200, "dlib"), resize_image(HILLS, 60, 80)
    generated = resize_image(aligned[20:180, 20:180], 128, 128)  # a model with a tighter crop than FFHQ's
    images = {"aligned.png": aligned, "generated.png": generated, "hills.png": hills, "photo.png": PHOTO}
    targets = read_targets(write_images(tmp_path, images), training_faces="unknown", size=128)
    expected = [resize_image(aligned, 128, 128), generated, crop_center_square(hills, 128)]
    np.testing.assert_equal([t.pixels for t in targets], [*expected, crop_image(PHOTO, 128, "dlib")])
    actions = ["already aligned", "used unchanged", "no face found", "aligned to its face"]
    for message, name, action in zip(caplog.messages, images, actions, strict=True):
        assert message.startswith(name)
        assert action in message


@pytest.mark.parametrize("missing", ["landmarks", "library"])
def test_an_unknown_crop_without_dlib_warns_once(tmp_path, monkeypatch, caplog, missing):
    if missing == "landmarks":
        monkeypatch.setenv("GANLINE_DLIB_LANDMARKS", str(tmp_path / "missing.dat"))
        landmarks._load_predictor.cache_clear()
    else:
        monkeypatch.setitem(sys.modules, "ganline.faces.landmarks", None)
    targets = read_targets(write_images(tmp_path, {"a.png": PHOTO, "b.png": PHOTO}), training_faces="unknown")
    np.testing.assert_equal([t.pixels for t in targets], [crop_center_square(PHOTO, SIZE)] * 2)
    assert caplog.text.count("faces cannot be aligned") == 1


def test_a_model_trained_on_padded_images_pads_its_inputs():
    tall = np.zeros((64, 32, 3), np.uint8)
    tall[:14, 4:28] = 255  # a central crop would cut this off
    assert InputCropper(32, 3, "auto", "pad").crop_image("tall", tall).pixels[3, 16, 0] == 255
