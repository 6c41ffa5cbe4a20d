import io
import zipfile

import numpy as np
import pytest
from PIL import Image, ImageCms

from ganline.config.errors import UserError
from ganline.io.arrays import coerce_images, coerce_latents, coerce_number, coerce_seeds
from ganline.io.images import decode_image

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)


def encode_image(image, file_format, **options):
    image.save(buffer := io.BytesIO(), file_format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("mode", "file_format"),
    [("RGB", "JPEG"), ("CMYK", "JPEG"), ("L", "JPEG"), ("RGBA", "PNG"), ("P", "PNG"), ("I;16", "PNG"), ("RGB", "TIFF")],
)
def test_a_pil_image_equals_its_file(mode, file_format):
    image, exif = Image.fromarray(PIXELS), Image.Exif()
    image = Image.fromarray(PIXELS[..., 0] * np.uint16(257)) if mode == "I;16" else image.convert(mode)
    if mode == "RGBA":
        image.putalpha(100)
    exif[274] = 6
    data = encode_image(image, file_format, exif=exif, **({"transparency": 3} if mode == "P" else {}))
    [actual], is_batch = coerce_images(Image.open(io.BytesIO(data)), "photo")
    assert (actual.shape, is_batch) == ((10, 6, 3), False)
    np.testing.assert_array_equal(actual, decode_image(data))


def test_the_color_tags_of_a_pil_image_are_applied():
    image = Image.new("RGB", (4, 4), (190, 70, 60))
    image.info["nclx_profile"] = {"color_primaries": 12, "transfer_characteristics": 13}  # Display P3
    assert coerce_images(image, "photo")[0][0][0, 0].tolist() == pytest.approx([208, 55, 49], abs=3)


def test_the_icc_profile_of_a_pil_image_is_applied():
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = profile[blue], profile[red]  # swaps the red and blue primaries
    data = encode_image(Image.new("RGB", (4, 4), (200, 0, 0)), "PNG", icc_profile=bytes(profile))
    [actual], _ = coerce_images(Image.open(io.BytesIO(data)), "photo")
    assert actual[0, 0].tolist() == pytest.approx([0, 0, 200], abs=2)


def test_every_form_of_one_image_and_of_a_batch(tmp_path):
    (directory := tmp_path / "images").mkdir()
    Image.fromarray(PIXELS).save(path := directory / "a.png")
    with zipfile.ZipFile(archive := tmp_path / "images.zip", "w") as file:
        file.write(path, "a.png")
    opaque = np.dstack([PIXELS, np.full((6, 10), 255, np.uint8)])
    singles = [PIXELS, opaque, Image.fromarray(PIXELS), path, str(path)]
    batches = [PIXELS[None], singles, iter(singles), np.array([str(path)]), directory, archive]
    for values, expected_is_batch in ((singles, False), (batches, True)):
        for value in values:
            images, is_batch = coerce_images(value, "photo")
            assert is_batch == expected_is_batch
            assert images and all(np.array_equal(image, PIXELS) for image in images)
    assert coerce_images(PIXELS[..., 0], "photo")[0][0].shape == (6, 10, 1)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (PIXELS / 255, "dtype float64"),
        (PIXELS.astype(np.uint16), "dtype uint16"),
        (np.moveaxis(PIXELS, -1, 0), "channels come first"),
        (np.moveaxis(PIXELS, -1, 0)[None], "channels come first"),
        (PIXELS[:0], "shape"),
        (PIXELS[0, 0], "shape"),
        ([], "is empty"),
        (None, "not NoneType"),
        (b"bytes", "not bytes"),
        ("absent.png", "does not exist"),
        ([PIXELS, __file__], "no readable"),
    ],
)
def test_an_ambiguous_image_names_the_parameter(value, message):
    with pytest.raises(UserError, match=f"`photo`.*{message}"):
        coerce_images(value, "photo")


@pytest.mark.parametrize(
    ("shape", "count", "expected_is_batch"),
    [((8,), 1, False), ((1, 8), 1, False), ((4, 8), 1, False), ((1, 4, 8), 1, True), ((3, 1, 8), 3, True)],
)
def test_latents_become_a_float32_batch(shape, count, expected_is_batch):
    latents, is_batch = coerce_latents(np.ones(shape).tolist(), "latents", 4, 8)
    assert (latents.shape, latents.dtype, is_batch) == ((count, 4, 8), np.float32, expected_is_batch)


@pytest.mark.parametrize(
    "value",
    [
        np.ones((3, 8)),
        np.ones((0, 4, 8)),
        [np.nan] * 8,
        [-np.inf] * 8,
        [1e300] * 8,
        [[1], [1, 2]],
        None,
        np.ones(8) * 1j,
    ],
)
def test_invalid_latents_name_the_parameter(value):
    with pytest.raises(UserError, match="`latents`"):
        coerce_latents(value, "latents", 4, 8)


@pytest.mark.parametrize("value", [-1, [0, 2**32], 1.5, "12", [], True, None, [[1]]])
def test_invalid_seeds_name_the_parameter(value):
    with pytest.raises(UserError, match="`seeds`"):
        coerce_seeds(value, "seeds")


def test_numpy_scalars_are_accepted():
    assert coerce_seeds(np.int64(3), "seeds") == ([3], False)
    assert coerce_seeds(np.arange(2), "seeds") == ([0, 1], True)
    assert coerce_number(np.float32(0.5), "psi") == 0.5
