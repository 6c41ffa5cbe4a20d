"""The models are never downloaded here: a test that needs one skips unless this machine has it."""

import os

import numpy as np
import pytest
from PIL import Image

from ganline.config.errors import UserError
from ganline.faces import models
from ganline.faces.align import align_face, compute_face_square
from ganline.faces.crop import crop_faces
from ganline.faces.masks import compute_face_mask
from ganline.io.dataset import Dataset
from ganline.io.images import InvalidImageError, crop_center_square, decode_image, resize_image
from ganline.io.inputs import read_images
from tests.data.factories import ROOT, SHARED, crop_image, crop_source, encode_image, make_image, write_files

ART = ROOT / "data" / "sample"
ASTRONAUT = decode_image((ART / "photos/train/astronaut.jpg").read_bytes())
HILLS = decode_image((ART / "photos/train/picos-de-europa.jpg").read_bytes())


def get_shared_path(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs {name} in {SHARED}; it is not part of the repository")
    return SHARED / name


@pytest.fixture
def cascade(monkeypatch):
    variable = models.MODELS["anime"].variable
    monkeypatch.setenv(variable, os.environ.get(variable) or str(get_shared_path("lbpcascade_animeface.xml")))


def compute_correlation(a, b):
    """Near 1 only if both images show the same content at the same position."""
    return np.corrcoef(resize_image(a, 24, 24).ravel(), resize_image(b, 24, 24).ravel())[0, 1]


def paste_on_landscape(*pieces, size=(1200, 900)):
    """Each piece is (pixels, side, degrees, left, top)."""
    canvas = Image.fromarray(HILLS).resize(size)
    for pixels, side, degrees, left, top in pieces:
        piece = Image.fromarray(resize_image(pixels, side, side)).convert("RGBA").rotate(degrees, Image.BICUBIC, True)
        canvas.paste(piece, (left, top), piece)
    return np.asarray(canvas)


def make_landmarks(left_eye, right_eye, mouth):
    points = np.zeros((68, 2))
    points[36:42], points[42:48], points[[48, 54]] = left_eye, right_eye, mouth
    return points


def test_the_ffhq_square():
    center, right = compute_face_square(make_landmarks((90, 100), (110, 100), (100, 120)))
    assert np.allclose([center, right], [(100, 102), (40, 0)])
    center, right = compute_face_square(make_landmarks((100, 90), (100, 110), (70, 100)))  # on its side, and long
    assert np.allclose([center, right], [(97, 100), (0, 54)])


def test_alignment_cuts_exactly_that_square_and_undoes_a_rotation():
    pixels, points = make_image(0, 200, 200), make_landmarks((89.5, 97.5), (109.5, 97.5), (99.5, 117.5))
    square, side = align_face(pixels, points, 80)
    assert side == 80 and np.array_equal(square, pixels[60:140, 60:140])
    rotated = np.column_stack([points[:, 1], 199 - points[:, 0]])
    assert np.array_equal(align_face(np.rot90(pixels).copy(), rotated, 80)[0], square)


def test_the_padding_is_blurred():
    pixels = make_image(0, 200, 200)
    square, _ = align_face(pixels, make_landmarks((-0.5, 97.5), (19.5, 97.5), (9.5, 117.5)), 80)
    assert np.array_equal(square[:, 30:], pixels[60:140, :50])
    assert square[:, :4].std((0, 1)).max() < 1


def test_without_faces_it_is_the_central_square():
    assert np.array_equal(crop_image(HILLS, 32, None), crop_center_square(HILLS, 32))


def test_a_wrong_model_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("GANLINE_ANIME_CASCADE", str(write_files(tmp_path, {"a.xml": "<html>"}) / "a.xml"))
    with pytest.raises(UserError, match="GANLINE_ANIME_CASCADE names"):
        models.resolve_model_path("anime")


@pytest.mark.parametrize("degrees", [15, -50, 90, 180])
def test_dlib_finds_the_same_crop_at_any_angle(dlib_model, degrees):
    found = crop_image(paste_on_landscape((ASTRONAUT, 600, degrees, 200, 20)), 64, "dlib")
    assert compute_correlation(found[16:-16, 16:-16], crop_image(ASTRONAUT, 64, "dlib")[16:-16, 16:-16]) > 0.9


def test_the_stage_takes_every_face_or_the_largest_as_crop_image_does(dlib_model, tmp_path):
    group = paste_on_landscape((ASTRONAUT, 400, 0, 0, 300), (ASTRONAUT, 750, 0, 420, 100))
    source = write_files(
        tmp_path / "in", {"group.png": encode_image(group), "hills.png": encode_image(HILLS[:200, :200])}
    )
    result = crop_source(source, faces="dlib", size=64)
    assert np.array_equal(result.pixels, [crop_image(group, 64, "dlib")])
    assert result.skipped == {"hills.png": "no face found"}
    assert Dataset(result.directory).card["made"]["faces"] == "dlib"
    large, small = (side for _, side in crop_faces(group, 64, "dlib", every=True))
    assert large / small == pytest.approx(750 / 400, rel=0.1)
    assert len(crop_source(source, faces="dlib", every_face=True).rows) == 2
    assert len(crop_source(source, faces="dlib", every_face=True, min_size=small + 1).rows) == 1


@pytest.mark.parametrize("rotated", [False, True])
def test_dlib_recovers_ffhqs_own_alignment(dlib_model, rotated):
    faces = [pixels for _, pixels in read_images([get_shared_path("face_photos.zip")])]
    shown = [
        paste_on_landscape((face, 450, 15 * n + 7, 20 * n, 10 * n)) if rotated else face for n, face in enumerate(faces)
    ]
    scores = [
        compute_correlation(crop_image(pixels, 64, "dlib"), face) for pixels, face in zip(shown, faces, strict=True)
    ]
    assert sum(score > 0.85 for score in scores) >= 23, np.round(scores, 2)


def test_the_cascade_finds_an_anime_face_and_not_a_hill(cascade):
    figure = decode_image((ART / "cartoon/figure-blue-smile.webp").read_bytes())
    (face, side), *others = crop_faces(np.pad(figure, [(99, 0), (300, 9), (0, 0)], "edge"), 64, "anime", every=True)
    assert not others and 120 < side < 330
    assert compute_correlation(face, crop_image(figure, 64, "anime")) > 0.6
    with pytest.raises(InvalidImageError, match="no face found"):
        crop_image(HILLS, 64, "anime")


def test_the_cascade_finds_nine_anime_faces_in_ten(cascade, tmp_path):
    (tmp_path / "faces.zip").symlink_to(get_shared_path("anime_faces.zip"))
    result = crop_source(tmp_path / "faces.zip", faces="anime", include=["*0.jpg"])
    assert len(result.rows) >= 0.9 * 330


@pytest.mark.usefixtures("dlib_model")
def test_a_mask_covers_the_face_and_grabcut_only_adds_to_it():
    face = resize_image(ASTRONAUT, 512, 512)[20:220, 125:325]
    hull, grown = (compute_face_mask(face, grabcut) > 127 for grabcut in (False, True))
    assert hull[105, 100] and not grown[0, 0]
    assert 0.1 < hull.mean() < grown.mean() < 0.7
    assert (grown >= hull).all()
    with pytest.raises(InvalidImageError, match="no face"):
        compute_face_mask(np.zeros_like(face), grabcut=False)
