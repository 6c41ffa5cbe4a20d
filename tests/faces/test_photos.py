import types

import numpy as np
import pytest
from PIL import Image

from ganline.faces.photos import locate_faces, paste_face
from ganline.faces.square import FaceSquare
from ganline.io.images import convert_channels
from ganline.models.stargan.photos import read_photos
from tests.data.factories import crop_image
from tests.faces.test_faces import ASTRONAUT, HILLS, compute_correlation, paste_on_landscape

pytestmark = pytest.mark.usefixtures("dlib_model")


def test_a_cropped_face_is_aligned_as_its_photo_is():
    [face] = locate_faces(ASTRONAUT, "tight")
    center, right = face.square
    tilted = FaceSquare(center + 0.12 * right, right * 1.1 * np.exp(0.2j)).crop_image(ASTRONAUT, 48)
    expected = crop_image(ASTRONAUT, 48, "tight")[8:-8, 8:-8]
    assert compute_correlation(tilted[8:-8, 8:-8], expected) < 0.6
    assert compute_correlation(crop_image(tilted, 48, "tight")[8:-8, 8:-8], expected) > 0.85


def test_a_grey_crop_changes_the_mouth_of_the_colour_photo_and_nothing_far_from_it():
    [face] = locate_faces(ASTRONAUT, "tight")
    crop = convert_channels(face.square.crop_image(ASTRONAUT, 48), 1)
    closed = crop.copy()
    closed[31:41, 13:35] = np.median(crop[26:30, 10:38])
    closed[35, 18:30] //= 3

    def count_teeth_pixels(photo):
        red, _, blue = face.square.crop_image(photo, 96)[64:82, 34:62].transpose(2, 0, 1).astype(int)
        return np.sum((blue > 150) & (red - blue < 35))

    unchanged, half, result = (paste_face(ASTRONAUT, face, crop, [closed], strength) for strength in (0, 0.5, 1))
    np.testing.assert_array_equal(unchanged, ASTRONAUT)
    assert count_teeth_pixels(result) < count_teeth_pixels(half) < count_teeth_pixels(ASTRONAUT)
    rows, columns = np.nonzero((result != ASTRONAUT).any(2))
    assert np.abs(columns + 1j * rows - face.square.center).max() < 1.5 * abs(face.square.right)
    assert np.abs(result.mean((0, 1)) - ASTRONAUT.mean((0, 1))).max() < 0.5


def test_photos_without_a_face_or_with_several_are_named(tmp_path, caplog):
    caplog.set_level("INFO")
    group = paste_on_landscape((ASTRONAUT, 500, 0, 0, 0), (ASTRONAUT, 400, 0, 520, 50), size=(950, 520))
    Image.fromarray(group).save(tmp_path / "group.bmp")
    Image.fromarray(HILLS[:100, :120]).save(tmp_path / "hills.png")
    model = types.SimpleNamespace(faces=None, card={"data": {"dataset": {"made": {"layout": "fer2013"}}}})
    [(_, _, [largest])], [(_, _, both)] = (
        list(read_photos(model, [tmp_path], "auto", every)) for every in (False, True)
    )
    assert largest.square.center.real < 500 < both[1].square.center.real
    assert "hills.png: no face found" in caplog.text
    assert "group.bmp: 2 faces found, and the largest is used" in caplog.text
