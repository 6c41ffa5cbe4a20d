"""Conversion to sRGB, from an ICC profile or from the H.273 color tags of video, HEIC, AVIF and PNG.

Tagged pixels are converted here and not by libswscale, which builds a lookup table for seconds per
context, and then either clips HDR highlights or maps reference white to about 160 of 255.
"""

import functools
import io

import numpy as np
from PIL import Image, ImageCms

LINEAR, PQ, HLG = 8, 16, 18  # H.273 transfer codes; the others are close to sRGB
D65 = (0.3127, 0.3290)
# CIE xy of red, green and blue, by H.273 code. Players display other primaries as BT.709.
BT709 = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060))
P3 = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))
WIDE_GAMUTS = {9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)), 11: P3, 12: P3}
PQ_REFERENCE_WHITE = 203 / 10_000  # ITU-R BT.2408, as fractions of the peak
HLG_REFERENCE_WHITE = 0.265
TONE_MAP_KNEE = 0.6  # linear light up to this fraction of reference white is unchanged
CHUNK_PIXELS = 1 << 15  # keeps the float intermediates in the CPU cache
ICC_TOLERANCE = 2  # of 255; vendors' sRGB profiles differ by rounding


@functools.lru_cache(maxsize=16)
def _build_icc_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None if `profile` is equivalent to sRGB, or invalid for `mode`: viewers then ignore it too."""
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode == "CMYK":
        return transform
    # The description is no evidence: some phones name Display P3 "DCI-P3 D65 Gamut with sRGB Transfer".
    grid = np.indices((16, 16, 16), np.uint8).reshape(3, 64, 64).transpose(1, 2, 0) * np.uint8(17)
    probe = Image.fromarray(grid).convert(mode)
    error = np.abs(np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB")))
    return transform if error.max() > ICC_TOLERANCE else None


def apply_icc_profile(image: Image.Image, profile: bytes, is_gray: bool) -> Image.Image:
    """Convert an 8-bit `image` to sRGB, possibly without its alpha. `is_gray`: the file is grayscale."""
    has_gray_profile = profile[16:20] == b"GRAY"  # the header's color space field
    mode = "CMYK" if image.mode == "CMYK" else "L" if is_gray and has_gray_profile else "RGB"
    transform = _build_icc_transform(profile, mode)
    return transform.apply(image if image.mode == mode else image.convert(mode)) if transform else image


def needs_conversion(primaries: int, transfer: int) -> bool:
    return primaries in WIDE_GAMUTS or transfer in (LINEAR, PQ, HLG)


def _compute_rgb_to_xyz(chromaticities: tuple[tuple[float, float], ...]) -> np.ndarray:
    xyz = np.array([(x / y, 1, (1 - x - y) / y) for x, y in (*chromaticities, D65)]).T
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3])


@functools.cache
def _build_decoding_table(transfer: int, max_value: int) -> np.ndarray:
    """Return the linear light of each code value, with reference white at 1 (ITU-R BT.2100)."""
    signal = np.linspace(0, 1, max_value + 1)
    if transfer == PQ:
        power = signal ** (32 / 2523)
        ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 299 / 16 * power)
        light = ratio ** (8192 / 1305) / PQ_REFERENCE_WHITE
    elif transfer == HLG:  # scene light: the system gamma is about 1 on a display of SDR luminance
        highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, highlights) / HLG_REFERENCE_WHITE
    elif transfer == LINEAR:
        light = signal
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@functools.cache
def _build_encoding_table() -> np.ndarray:
    """Return the 8-bit sRGB value of each 16-bit linear value."""
    light = np.linspace(0, 1, 65536)
    signal = np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.rint(255 * signal).astype(np.uint8)


def _compress_highlights(light: np.ndarray) -> np.ndarray:
    """Apply a Reinhard shoulder to the largest channel of (n, 3) `light`, which preserves hue."""
    peak = np.maximum(np.maximum(light[:, 0], light[:, 1]), np.maximum(light[:, 2], TONE_MAP_KNEE))
    excess, headroom = peak - TONE_MAP_KNEE, 1 - TONE_MAP_KNEE
    return light * ((TONE_MAP_KNEE + headroom * excess / (excess + headroom)) / peak)[:, None]


def convert_to_srgb(pixels: np.ndarray, primaries: int, transfer: int) -> np.ndarray:
    """Convert uint8 or uint16 RGB `pixels` with the given H.273 codes to uint8 sRGB. HDR is tone-mapped."""
    decoding_table = _build_decoding_table(transfer, np.iinfo(pixels.dtype).max)
    source_to_xyz = _compute_rgb_to_xyz(WIDE_GAMUTS.get(primaries, BT709))
    matrix = np.linalg.solve(_compute_rgb_to_xyz(BT709), source_to_xyz).T.astype(np.float32)
    source = pixels.reshape(-1, 3)
    result = np.empty(source.shape, np.uint8)
    for start in range(0, len(source), CHUNK_PIXELS):
        light = decoding_table.take(source[start : start + CHUNK_PIXELS]) @ matrix
        if transfer in (PQ, HLG):
            light = _compress_highlights(light)
        indices = (light.clip(0, 1) * 65535 + 0.5).astype(np.uint16)
        result[start : start + CHUNK_PIXELS] = _build_encoding_table().take(indices)
    return result.reshape(pixels.shape)
