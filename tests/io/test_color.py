import io
import struct

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from ganline.io.color import HLG, PQ, convert_to_srgb
from ganline.io.images import decode_image
from ganline.io.video_seeking import decode_frames
from tests.data.factories import encode_image
from tests.io.videos import COLORS, make_chart, sample_quadrants, write_video

SRGB_TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
SRGB_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
P3_COLORANTS = {
    b"rXYZ": (0.5151, 0.2412, -0.0011),
    b"gXYZ": (0.2920, 0.6922, 0.0419),
    b"bXYZ": (0.1571, 0.0666, 0.7841),
}


def linearize_srgb(pixels):
    return np.where(pixels <= 10, pixels / 255 / 12.92, ((pixels / 255 + 0.055) / 1.055) ** 2.4)


def encode_light(light, transfer):
    if transfer == HLG:
        scene = 0.265 * light
        highlights = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
        return np.where(scene <= 1 / 12, np.sqrt(3 * scene), highlights)
    if transfer == PQ:
        power = (light * 203 / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


def make_profile(color_space=b"RGB "):
    """Return Display P3, or gray with gamma 1, with "sRGB" in its description."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    offsets = {tag: struct.unpack_from(">I", profile, profile.index(tag) + 4)[0] for tag in (*P3_COLORANTS, b"rTRC")}
    for tag, xyz in P3_COLORANTS.items():
        struct.pack_into(">3i", profile, offsets[tag] + 8, *(round(value * 65536) for value in xyz))
    if color_space == b"GRAY":
        struct.pack_into(">4s4xIH", profile, offsets[b"rTRC"], b"curv", 1, 256)
        profile[16:20] = color_space
    return bytes(profile.replace(b"rTRC", b"kTRC") if color_space == b"GRAY" else profile)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_a_p3_profile_named_srgb_is_applied(mode):
    image = Image.new("RGB", (4, 4), (190, 70, 60))
    image = image.quantize() if mode == "P" else image.convert(mode)
    pixels = decode_image(encode_image(image, "PNG", icc_profile=make_profile()))
    np.testing.assert_allclose(pixels[0, 0], (206, 58, 53), atol=2)


@pytest.mark.parametrize(("mode", "value"), [("L", 55), ("LA", (55, 255)), ("I;16", 55 * 257)])
def test_a_gray_profile_is_applied(mode, value):
    data = encode_image(Image.new(mode, (4, 4), value), "PNG", icc_profile=make_profile(b"GRAY"))
    np.testing.assert_allclose(decode_image(data), 128, atol=1)


@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "PNG"])
@pytest.mark.parametrize(("primaries", "matrix"), [(12, SRGB_TO_P3), (9, SRGB_TO_BT2020)])
def test_color_tags_of_images_are_applied(kind, primaries, matrix):
    image = Image.fromarray(
        np.rint(255 * encode_light(linearize_srgb(make_chart(64, 64)) @ matrix.T, 13)).astype(np.uint8)
    )
    if kind == "HEIF":
        tags = {"transfer_characteristics": 13, "matrix_coefficients": 6, "full_range_flag": 1}
        pillow_heif.from_pillow(image).save(buffer := io.BytesIO(), quality=95, color_primaries=primaries, **tags)
        data = buffer.getvalue()
    elif kind == "AVIF":
        data = bytearray(encode_image(image, kind, quality=95))
        struct.pack_into(">H", data, data.index(b"colrnclx") + 8, primaries)
    else:
        (info := PngImagePlugin.PngInfo()).add(b"cICP", bytes([primaries, 13, 0, 1]))
        data = encode_image(image, kind, pnginfo=info)
    np.testing.assert_allclose(sample_quadrants(decode_image(bytes(data))), COLORS, atol=6)


def render_first_frame(path):
    return next(decode_frames(str(path), 0, 1)).render_image()


@pytest.mark.parametrize("transfer", [HLG, PQ, 1])
def test_bt2020_video_is_converted(tmp_path, transfer):
    signal = encode_light(linearize_srgb(make_chart()) @ SRGB_TO_BT2020.T, transfer)
    frame = av.VideoFrame.from_ndarray(np.rint(signal * 65535).astype(np.uint16), "rgb48le")
    frame = frame.reformat(format="yuv420p10le", dst_colorspace="BT2020", dst_color_range=1)
    tags = {"pix_fmt": "yuv420p10le", "colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    path = write_video(tmp_path / "a.mov", [frame], **tags)
    np.testing.assert_allclose(sample_quadrants(render_first_frame(path)), COLORS, atol=8)


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_hdr_highlights_are_compressed_and_not_clipped(transfer):
    signal = encode_light(np.array([0, 0.216, 1, 2, 3.5]), transfer)
    pixels = np.rint(signal * 65535).astype(np.uint16)[None, :, None].repeat(3, 2)
    black, gray, white, bright, brightest = convert_to_srgb(pixels, 9, transfer)[0, :, 1]
    assert (black, gray) == (0, 128) and 225 < white < bright < brightest < 255


@pytest.mark.parametrize(
    ("shape", "matrix", "tag"),
    [((720, 960), "ITU709", 2), ((536, 1280), "ITU709", 2), ((576, 720), "ITU601", 2), ((720, 960), "ITU601", 6)],
)
def test_the_size_decides_the_matrix_only_without_a_tag(tmp_path, shape, matrix, tag):
    frame = av.VideoFrame.from_ndarray(make_chart(*shape), "rgb24")
    frame = frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=1)
    path = write_video(tmp_path / "a.mp4", [frame], colorspace=tag)
    assert read_colorspace(path) == tag
    np.testing.assert_allclose(sample_quadrants(render_first_frame(path)), COLORS, atol=4)


def read_colorspace(path):
    with av.open(path) as container:
        return next(container.decode(video=0)).colorspace
