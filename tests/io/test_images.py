import io
import struct
import warnings
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from ganline.io.images import (
    InvalidImageError,
    NotAnImageError,
    crop_center_square,
    decode_image,
    encode_png,
    resize_image,
)
from tests.data.factories import encode_image, make_image

PIXELS = make_image(0, 64, 96, block=32)
IMAGE = Image.fromarray(PIXELS)
GRAY = PIXELS[..., 0]


def compute_mean_error(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


def encode_exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


LOSSLESS = {
    "webp": encode_image(IMAGE, "WEBP", lossless=True),
    "tiff": encode_image(IMAGE, "TIFF", compression="tiff_lzw"),
    "bmp": encode_image(IMAGE, "BMP"),
    "palette": encode_image(IMAGE.quantize(8)),
    "animation": encode_image(IMAGE.quantize(8), "GIF", save_all=True, append_images=[IMAGE.rotate(180)]),
    "opaque alpha": encode_image(IMAGE.convert("RGBA")),
    "cmyk tiff": encode_image(IMAGE.convert("CMYK"), "TIFF"),
    "16-bit png": cv2.imencode(".png", PIXELS[..., ::-1].astype(np.uint16) * 257)[1].tobytes(),
    "16-bit tiff": cv2.imencode(".tiff", PIXELS[..., ::-1].astype(np.uint16) * 257)[1].tobytes(),
    "srgb profile": encode_image(IMAGE, icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()),
    "broken profile": encode_image(IMAGE, icc_profile=b"nonsense"),
}


@pytest.mark.parametrize("form", LOSSLESS)
def test_a_lossless_form_gives_the_same_pixels(form):
    assert np.array_equal(decode_image(LOSSLESS[form]), PIXELS)


@pytest.mark.parametrize(("mode", "kind"), [("RGB", "JPEG"), ("CMYK", "JPEG"), ("RGB", "WEBP"), ("RGB", "AVIF")])
def test_a_lossy_form_gives_nearly_the_same(mode, kind):
    assert compute_mean_error(decode_image(encode_image(IMAGE.convert(mode), kind, quality=95)), PIXELS) < 3


def test_heic_is_rotated_once():
    buffer = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(np.rot90(PIXELS))).save(buffer, quality=95, exif=encode_exif(6))
    assert compute_mean_error(decode_image(buffer.getvalue()), PIXELS) < 3


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (GRAY, "PNG"),
        (GRAY.astype(np.uint16) * 257, "PNG"),
        ((GRAY.astype(np.uint16) * 257).astype(">u2"), "TIFF"),
        (GRAY.astype(np.float32) / 255, "TIFF"),
    ],
)
def test_gray_of_any_depth(values, kind):
    assert np.array_equal(decode_image(encode_image(values, kind)), np.dstack([GRAY] * 3))


STORED = {2: PIXELS[:, ::-1], 3: PIXELS[::-1, ::-1], 6: np.rot90(PIXELS), 8: np.rot90(PIXELS, -1)}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_rotation(orientation, kind):
    options = {} if kind == "TIFF" else {"quality": 95}
    assert (
        compute_mean_error(
            decode_image(encode_image(STORED[orientation], kind, exif=encode_exif(orientation), **options)), PIXELS
        )
        < 3
    )


def test_transparency_is_composited_on_white():
    assert decode_image(encode_image(np.uint8([[[0, 0, 0, 0], [0, 0, 0, 128], [9, 8, 7, 255]]]))).tolist() == [
        [[255] * 3, [127] * 3, [9, 8, 7]]
    ]
    assert (decode_image(encode_image(Image.new("LA", (2, 2), (0, 0)))) == 255).all()
    assert (decode_image(encode_image(Image.new("P", (2, 2), 0), transparency=0)) == 255).all()


def test_a_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "BGR!".encode("utf-16-be"))
    assert compute_mean_error(decode_image(encode_image(PIXELS[..., ::-1], icc_profile=swapped)), PIXELS) < 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF"])
def test_a_truncated_file_is_invalid(kind):
    data = encode_image(make_image(1, 128, 128), kind)
    with pytest.raises(InvalidImageError):
        decode_image(data[: len(data) * 2 // 3])


@pytest.mark.parametrize("data", [b"", b"<html>", encode_image(IMAGE, "EPS"), b"\0\0\0\x18ftypisom" + bytes(40)])
def test_other_content_is_not_an_image(data):
    with pytest.raises(NotAnImageError):
        decode_image(data)


def test_too_many_pixels_are_refused_from_the_header():
    data = bytearray(encode_png(PIXELS))
    data[16:24] = struct.pack(">2I", 20_000, 20_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(InvalidImageError, match="20000 × 20000 is over the limit"):
        decode_image(bytes(data))


@pytest.mark.parametrize("shape", [(1, 1, 3), (5, 7, 1), (33, 20, 3)])
def test_other_decoders_read_our_png(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[:, ::-1]
    read = cv2.imdecode(np.frombuffer(encode_png(pixels), np.uint8), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(np.atleast_3d(read)[..., ::-1], pixels)


def test_resizing_is_antialiased_and_the_square_is_central():
    stripes = np.tile(np.uint8([0, 255]), (90, 45))[..., None]
    assert np.ptp(resize_image(stripes, 20, 20)[:, 3:-3]) < 3
    assert np.array_equal(crop_center_square(PIXELS, 64), PIXELS[:, 16:80])


@pytest.mark.parametrize(("bit_depth", "photometric"), [(12, 1), (12, 0), (16, 0), (8, 0)])
@pytest.mark.parametrize("byte_order", "<>")
def test_tiff_bit_depth_and_white_is_zero(bit_depth, photometric, byte_order):
    values = np.rint((GRAY if photometric else 255 - GRAY) / 255 * (2**bit_depth - 1))
    bits = np.unpackbits(values.astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 16 - bit_depth :]
    data = (values.astype(f"{byte_order}u2") if bit_depth == 16 else np.packbits(bits)).tobytes()
    tags = {256: 96, 257: 64, 258: bit_depth, 259: 1, 262: photometric, 273: 8, 278: 64, 279: len(data)}
    entries = b"".join(struct.pack(f"{byte_order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    header = (b"II" if byte_order == "<" else b"MM") + struct.pack(f"{byte_order}HI", 42, 8 + len(data))
    tiff = header + data + struct.pack(f"{byte_order}H", len(tags)) + entries + bytes(4)
    assert np.array_equal(decode_image(tiff)[..., 0], GRAY)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_scan_data(options):
    data = encode_image(IMAGE, "JPEG", quality=95, **options)
    assert np.array_equal(decode_image(data[:-2]), decode_image(data))
    for length in (len(data) - 40, max(data.rfind(b"\xff\xd1"), len(data) * 3 // 4)):
        with pytest.raises(InvalidImageError, match="damaged"):
            decode_image(data[:length])


@pytest.mark.parametrize("entry", [(0x011A, 2, 4, b"72x\0"), (0x0128, 2, 2, b"a\0\0\0"), (0x8769, 2, 2, b"a\0\0\0")])
def test_a_mistyped_exif_tag_does_not_prevent_rotation(entry):
    entries = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", *entry)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    assert compute_mean_error(decode_image(encode_image(STORED[6], "JPEG", quality=95, exif=exif)), PIXELS) < 3


def test_pillow_s_settings_neither_limit_decoding_nor_change(monkeypatch):
    assert Image.MAX_IMAGE_PIXELS is not None
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    filters = list(warnings.filters)
    assert np.array_equal(decode_image(LOSSLESS["tiff"]), PIXELS)
    assert (Image.MAX_IMAGE_PIXELS, warnings.filters) == (100, filters)
