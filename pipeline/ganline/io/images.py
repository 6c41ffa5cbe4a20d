"""Decoding, encoding and resizing. An image is a uint8 array of shape (height, width, channels)."""

import contextlib
import io
import struct
import zlib

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

from ganline.config.errors import UserError
from ganline.io.color import apply_icc_profile, convert_to_srgb, needs_conversion
from ganline.io.pillow_settings import MAX_PIXELS, override_pillow_settings

# An explicit list, so that Pillow never passes a file to another program, as it does with PostScript.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
EXIF_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
JPEG_END_MARKER = b"\xff\xd9"
# Arbitrary scan data, before and after each of the eight restart markers.
JPEG_PROBE = b"".join(b"\x5a" * 16 + bytes([0xFF, 0xD0 + index % 8]) for index in range(9))
COLOR_TAG_SEARCH_BYTES = 1 << 16


class InvalidImageError(UserError):
    """One file that cannot be used. The message is the reason, without the file's name."""


class NotAnImageError(InvalidImageError):
    """A file whose content is in no supported format, as opposed to a damaged file."""


def _convert_to_pil(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def _open_image(data: bytes) -> Image.Image:
    if data[4:8] != b"ftyp":
        return Image.open(io.BytesIO(data), formats=FORMATS)
    with contextlib.suppress(Image.UnidentifiedImageError):
        return Image.open(io.BytesIO(data), formats=("AVIF",))
    from pillow_heif import HeifImageFile  # imported late: a bare GPU host does not have it

    try:
        return HeifImageFile(io.BytesIO(data))
    except SyntaxError as error:
        raise Image.UnidentifiedImageError from error


def _has_all_scans(data: bytes, channel_count: int) -> bool:
    """Return whether a progressive JPEG has the final scan of each of its 64 coefficients per channel."""
    coefficient_count = 0
    for scan in data.rpartition(b"\xff\xc2")[2].split(b"\xff\xda")[1:]:
        first, last, bit_positions = struct.unpack_from("3B", scan, 3 + 2 * scan[2])
        if bit_positions & 0xF == 0:
            coefficient_count += scan[2] * (last - first + 1)
    return coefficient_count == 64 * channel_count


def _load_image(data: bytes) -> Image.Image:
    image = _open_image(data)
    if image.width * image.height > MAX_PIXELS:
        raise InvalidImageError(f"{image.width} × {image.height} is over the limit of {MAX_PIXELS:,} pixels")
    try:
        image.load()
    except OSError:
        if image.format not in ("JPEG", "MPO"):
            raise
        if image.info.get("progressive") and not _has_all_scans(data, len(image.getbands())):
            raise
        # If only the end marker is missing, the decoder ignores any scan data that is appended.
        image, probed = (_open_image(data + extra + JPEG_END_MARKER) for extra in (b"", JPEG_PROBE))
        if image.tobytes() != probed.tobytes():
            raise
    return image


def _get_exif_transpose(image: Image.Image) -> Image.Transpose | None:
    """Read only the orientation: `ImageOps.exif_transpose` rewrites all tags, and fails on a mistyped one."""
    try:
        return EXIF_TRANSPOSES.get(int(image.getexif().get(ExifTags.Base.Orientation, 1)))
    except SyntaxError, ValueError, TypeError, struct.error:  # viewers ignore unreadable EXIF data too
        return None


def _reduce_to_8_bits(image: Image.Image) -> Image.Image:
    """Pillow reduces high-bit-depth color while decoding, but would clip such grayscale to white."""
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    tiff_tags = getattr(image, "tag_v2", {})
    bit_depth = min(tiff_tags.get(TiffImagePlugin.BITSPERSAMPLE, (16,))[0], 16)
    values = np.asarray(image)
    max_value = 1 if image.mode == "F" else 2**bit_depth - 1
    if not 0 <= values.min() <= values.max() <= max_value:
        raise InvalidImageError(f"its values lie outside 0 to {max_value}; save it with 8 or 16 bits")
    gray = (np.rint(values * 255) if image.mode == "F" else values >> (bit_depth - 8)).astype(np.uint8)
    if tiff_tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0:  # WhiteIsZero
        gray = 255 - gray
    if "transparency" in image.info:
        gray = np.dstack([gray, (values != image.info["transparency"]) * np.uint8(255)])
    return Image.fromarray(gray)


def _read_color_tags(image: Image.Image, data: bytes) -> tuple[int, int] | None:
    """Return the H.273 (primaries, transfer) codes. Pillow exposes them for neither AVIF nor PNG."""
    if nclx := image.info.get("nclx_profile"):
        return nclx["color_primaries"], nclx["transfer_characteristics"]
    if image.format == "AVIF" and (offset := data.find(b"colrnclx", 0, COLOR_TAG_SEARCH_BYTES)) >= 0:
        return struct.unpack_from(">2H", data, offset + 8)
    if image.format == "PNG" and (offset := data.find(b"\0\0\0\4cICP", 0, data.find(b"IDAT"))) >= 0:
        return struct.unpack_from("2B", data, offset + 8)
    return None


def _convert_to_rgb(source: Image.Image, data: bytes) -> Image.Image:
    """Return `source` in sRGB: RGBA if it has transparency, and otherwise RGB."""
    image, alpha = _reduce_to_8_bits(source), None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
    if profile := source.info.get("icc_profile"):
        image = apply_icc_profile(image, profile, is_gray=Image.getmodebase(source.mode) == "L")
    elif (tags := _read_color_tags(source, data)) and needs_conversion(*tags):
        image = Image.fromarray(convert_to_srgb(np.asarray(image.convert("RGB")), *tags))
    if image.mode != "RGB":
        image = image.convert("RGB")
    return image if alpha is None else Image.merge("RGBA", (*image.split(), alpha))


def identify_image(header: bytes) -> None:
    """Raise `NotAnImageError` unless `header`, the first bytes of a file, starts an image."""
    try:
        decode_image(header)
    except NotAnImageError:
        raise
    except InvalidImageError:  # an image, truncated
        return


def decode_image(data: bytes, keep_alpha: bool = False) -> np.ndarray:
    """Decode an image, or an animation's first frame, to upright sRGB.

    Args:
        data: The content of the file.
        keep_alpha: Return RGBA if the image has transparency. Default: composite it on white.
    """
    try:
        with override_pillow_settings():
            source = _load_image(data)
            image = _convert_to_rgb(source, data)
            if (transpose := _get_exif_transpose(source)) is not None:
                image = image.transpose(transpose)
            if image.mode == "RGBA" and not keep_alpha:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
            return np.asarray(image)
    except Image.UnidentifiedImageError as error:
        raise NotAnImageError("not an image" if data else "the file is empty") from error
    except Image.DecompressionBombError as error:
        raise InvalidImageError(f"over the limit of {MAX_PIXELS:,} pixels") from error
    except InvalidImageError, ImportError, MemoryError:
        raise
    except Exception as error:  # the codecs raise almost every exception type on damaged input
        raise InvalidImageError(f"damaged image ({error})") from error


def _encode_png_chunk(chunk_type: bytes, data: bytes) -> bytes:
    return (
        struct.pack(">I4s", len(data), chunk_type) + data + struct.pack(">I", zlib.crc32(data, zlib.crc32(chunk_type)))
    )


def encode_png(pixels: np.ndarray) -> bytes:
    """Encode with the Up filter and run-length coding: faster and smaller than Pillow's fastest PNG."""
    height, width, channels = np.atleast_3d(pixels).shape
    rows = pixels.reshape(height, -1)
    lines = np.full((height, 1 + width * channels), 2, np.uint8)  # a line starts with its filter; 2 is Up
    lines[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    chunks = {
        b"IHDR": struct.pack(">2I5B", width, height, 8, {1: 0, 3: 2, 4: 6}[channels], 0, 0, 0),
        b"IDAT": deflate.compress(lines.data) + deflate.flush(),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(_encode_png_chunk(*chunk) for chunk in chunks.items())


def convert_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Convert to grayscale (`channels` 1) or RGB (3)."""
    if pixels.shape[-1] == channels:
        return pixels
    return np.atleast_3d(np.asarray(_convert_to_pil(pixels).convert("L" if channels == 1 else "RGB")))


def resize_image(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.atleast_3d(np.asarray(_convert_to_pil(pixels).resize((width, height), Image.Resampling.LANCZOS)))


def crop_center_square(pixels: np.ndarray, size: int) -> np.ndarray:
    """Crop the largest central square, and resize it to size × size."""
    side = min(pixels.shape[:2])
    top, left = (pixels.shape[0] - side) // 2, (pixels.shape[1] - side) // 2
    return resize_image(pixels[top : top + side, left : left + side], size, size)
