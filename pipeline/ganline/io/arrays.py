"""Converting what a caller passes as images, latents, numbers and paths to the library's own types.

Each function takes the name of the caller's parameter, and raises a `UserError` that names it.
"""

import io
import math
import numbers
import os
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeIs

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from ganline.config.errors import UserError
from ganline.io.images import InvalidImageError, decode_image
from ganline.io.inputs import read_images

type PathLike = str | os.PathLike[str]
type ImageLike = np.ndarray | Image.Image | PathLike
type ImagesLike = ImageLike | Iterable[ImageLike]

PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
MAX_SEED = 2**32 - 1


def is_path(value: object) -> TypeIs[str | os.PathLike[Any]]:
    return isinstance(value, str | os.PathLike)


def coerce_path(value: Any, name: str) -> Path:
    if not is_path(value):
        raise UserError(f"`{name}` must be a str or a Path, not {type(value).__name__}.")
    return Path(value).expanduser()


def coerce_integer(value: Any, name: str, minimum: int = 0, maximum: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not minimum <= int(value) <= maximum:
        bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
        raise UserError(f"`{name}` must be an integer {bounds}, not {value!r}.")
    return int(value)


def coerce_number(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise UserError(f"`{name}` must be a finite number, not {value!r}.")
    return float(value)


def coerce_seeds(value: Any, name: str) -> tuple[list[int], bool]:
    """Return the seeds, and whether `value` is a batch."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    is_batch = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    seeds = [coerce_integer(seed, name, 0, MAX_SEED) for seed in (value if is_batch else [value])]
    if not seeds:
        raise UserError(f"`{name}` is empty. Give at least one seed.")
    return seeds, is_batch


def coerce_latents(value: Any, name: str, num_ws: int, w_dim: int) -> tuple[np.ndarray, bool]:
    """Return a read-only float32 array of (n, num_ws, w_dim), and whether `value` is a batch."""
    try:
        latents = np.asarray(list(value) if isinstance(value, Iterator) else value)
    except ValueError as error:
        raise UserError(f"`{name}` has latents of different shapes.") from error
    if latents.dtype.kind not in "fiu":
        raise UserError(f"`{name}` must be an array of real numbers, and has dtype {latents.dtype}.")
    # (n, w_dim) is refused: it cannot be told from one latent of a model with n layers.
    batch = latents.reshape((1,) * (3 - latents.ndim) + latents.shape)
    if not latents.size or batch.shape[1:] not in ((num_ws, w_dim), (1, w_dim)):
        raise UserError(
            f"`{name}` has shape {latents.shape}, and the model takes ({num_ws}, {w_dim}) or ({w_dim},) "
            f"for one latent, and (n, {num_ws}, {w_dim}) or (n, 1, {w_dim}) for a batch."
        )
    if not max(-float(batch.min()), float(batch.max())) <= float(np.finfo(np.float32).max):
        raise UserError(f"`{name}` has NaN or infinite values.")
    return np.broadcast_to(batch.astype(np.float32, copy=False), (len(batch), num_ws, w_dim)), latents.ndim == 3


def _convert_pil_image(image: Image.Image, name: str, keep_alpha: bool) -> np.ndarray:
    """A lossless round trip through the file decoder, so that orientation and color are those of a file."""
    try:
        image.load()
        exif, chunks, buffer = Image.Exif(), PngImagePlugin.PngInfo(), io.BytesIO()
        exif[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
        if nclx := image.info.get("nclx_profile"):  # HEIC's color tags
            chunks.add(b"cICP", bytes([nclx["color_primaries"], nclx["transfer_characteristics"], 0, 1]))
        options: dict[str, Any] = {"exif": exif, "icc_profile": image.info.get("icc_profile")}
        if image.mode in PNG_MODES:
            image.save(buffer, "PNG", compress_level=0, pnginfo=chunks, **options)
        else:
            image.save(buffer, "TIFF", compression="raw", **options)
        return decode_image(buffer.getvalue(), keep_alpha)
    except (OSError, ValueError, InvalidImageError) as error:
        raise UserError(f"`{name}` is a PIL image that cannot be read: {error}") from error


def _convert_array(value: Any, name: str, keep_alpha: bool) -> np.ndarray:
    if not hasattr(value, "__array__"):
        raise UserError(f"`{name}` must be a uint8 array, a PIL image or a path, not {type(value).__name__}.")
    pixels = np.asarray(value)
    if pixels.dtype != np.uint8:
        raise UserError(
            f"`{name}` has dtype {pixels.dtype}, whose range is ambiguous. Convert it to uint8 from 0 to 255; "
            "for floats from 0 to 1, use `(image * 255).round().astype('uint8')`."
        )
    if pixels.ndim not in (2, 3) or not pixels.size or np.atleast_3d(pixels).shape[2] not in (1, 3, 4):
        is_channels_first = pixels.ndim == 3 and len(pixels) in (1, 3, 4)
        raise UserError(
            f"`{name}` has an image of shape {pixels.shape}. An image is (height, width) or "
            "(height, width, channels) with 1, 3 or 4 channels, and a batch is (n, height, width, channels)."
            + " If its channels come first, use `np.moveaxis(array, -3, -1)`."
            * is_channels_first
        )
    pixels = np.atleast_3d(pixels)
    if pixels.shape[2] == 4 and not keep_alpha:
        return _convert_pil_image(Image.fromarray(pixels), name, keep_alpha)
    return pixels


def _is_image_collection(value: Any) -> bool:
    if hasattr(value, "__array__"):
        return np.ndim(value) == 4 or (np.ndim(value) == 1 and np.asarray(value).dtype.kind in "OU")
    return isinstance(value, Iterable) and not is_path(value) and not isinstance(value, bytes | Mapping)


def iterate_items(value: Any, name: str) -> Iterator[Any]:
    """Yield the items of a batch of images, or else `value` itself, without converting them."""
    item_count = 0
    for item in value if _is_image_collection(value) else [value]:
        item_count += 1
        yield item
    if not item_count:
        raise UserError(f"`{name}` is empty. Give at least one image.")


def iterate_images(value: Any, name: str, keep_alpha: bool = False) -> Iterator[np.ndarray]:
    """Yield each image of `value` as uint8 of (height, width, 1 or 3), with one in memory at a time.

    `value` is an array, a PIL image, a path (a file, a directory, an archive or a dataset), an iterable of
    those, or an array of (n, height, width, channels). Transparency is composited on white, unless
    `keep_alpha` makes it a fourth channel.
    """
    for item in iterate_items(value, name):
        if not is_path(item):
            yield (
                _convert_pil_image(item, name, keep_alpha)
                if isinstance(item, Image.Image)
                else _convert_array(item, name, keep_alpha)
            )
            continue
        try:
            yield from (pixels for _, pixels in read_images([coerce_path(item, name)], keep_alpha))
        except UserError as error:
            raise UserError(f"`{name}`: {error}") from error


def is_image_batch(value: Any) -> bool:
    """Whether `value`, which `iterate_images` has accepted, is a batch. A batch may have one image."""
    if not is_path(value):
        return _is_image_collection(value)
    path = Path(value).expanduser()
    return path.is_dir() or zipfile.is_zipfile(path) or tarfile.is_tarfile(path)


def coerce_images(value: Any, name: str, keep_alpha: bool = False) -> tuple[list[np.ndarray], bool]:
    """Return the images of `iterate_images`, and whether `value` is a batch."""
    return list(iterate_images(value, name, keep_alpha)), is_image_batch(value)
