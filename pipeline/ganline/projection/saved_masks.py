"""Matching NAME.mask.png files to their images, and cropping each as its image was cropped."""

import logging
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from ganline.config.errors import UserError
from ganline.faces.targets import CroppedImage, NamedImage
from ganline.io.archives import ARCHIVE_SUFFIX
from ganline.io.images import convert_channels, crop_center_square, resize_image
from ganline.io.inputs import has_image_suffix, read_images
from ganline.io.outputs import MASK_SUFFIX

logger = logging.getLogger(__name__)

ASPECT_RATIO_TOLERANCE = 0.01


class _Location(NamedTuple):
    directory: str  # an archive counts as a directory
    stem: str  # without MASK_SUFFIX


def _get_stem(name: str) -> str:
    path = PurePosixPath(unicodedata.normalize("NFC", name))
    return path.stem if has_image_suffix(name) else path.name


def _is_mask_name(name: str) -> bool:
    return _get_stem(name).lower().endswith(MASK_SUFFIX)


def _is_single_file(path: Path) -> bool:
    return path.is_file() and not ARCHIVE_SUFFIX.search(path.name)


def _get_location(path: Path, name: str) -> _Location:
    """Locate the image that `read_images([path])` calls `name`."""
    directory = path.parent if _is_single_file(path) else (path / name).parent
    stem = _get_stem(name)
    return _Location(os.path.realpath(directory), stem[: -len(MASK_SUFFIX)] if _is_mask_name(name) else stem)


def _crop_mask(mask_name: str, mask: np.ndarray, image: CroppedImage) -> np.ndarray:
    size, (height, width) = len(image.pixels), image.source_shape
    mask_height, mask_width = mask.shape[:2]
    covers_source = abs(mask_width * height / (mask_height * width) - 1) <= ASPECT_RATIO_TOLERANCE
    # A mask of the model's size, which is what `project` saves, covers the crop.
    if covers_source and (mask_height, mask_width) != (size, size):
        return convert_channels(image.crop(convert_channels(resize_image(mask, height, width), 3)), 1)
    if mask_height != mask_width:
        raise UserError(
            f"{mask_name} is {mask_width} × {mask_height}. It must have the aspect ratio of {image.name} "
            f"({width} × {height}), or the size of its crop ({size} × {size})."
        )
    return crop_center_square(mask, size)


class SavedMasks:
    """Collects the masks among the inputs, and beside those that are single files.

    A mask belongs to the images with its directory and stem. The masks of an input that holds no image, such
    as a directory of masks, may instead match by stem alone, if that is unambiguous.
    """

    def __init__(self) -> None:
        self._masks: dict[_Location, NamedImage] = {}
        self._image_locations: set[_Location] = set()
        self._detached: set[_Location] = set()  # masks from an input without images
        self._sibling_masks: dict[Path, list[Path]] = {}  # by directory

    def _add_mask(self, path: Path, name: str, pixels: np.ndarray) -> _Location:
        location, mask = _get_location(path, name), convert_channels(pixels, 1)
        other_name, other = self._masks.setdefault(location, (name, mask))
        if not np.array_equal(mask, other):
            raise UserError(f"{other_name} and {name} are different masks of one image. Keep one of them.")
        return location

    def _list_sibling_masks(self, path: Path) -> list[Path]:
        if path.parent not in self._sibling_masks:
            files = sorted(path.parent.glob(f"*{MASK_SUFFIX}.*", case_sensitive=False))
            self._sibling_masks[path.parent] = [file for file in files if _is_mask_name(file.name)]
        stem = _get_stem(path.name)
        masks = self._sibling_masks[path.parent]
        return [file for file in masks if _get_stem(file.name)[: -len(MASK_SUFFIX)] == stem]

    def read_images(self, path: Path) -> Iterator[NamedImage]:
        """Yield the images at `path`, and collect its masks."""
        mask_locations, has_images = set(), False
        for name, pixels in read_images([path]):
            if _is_mask_name(name):
                mask_locations.add(self._add_mask(path, name, pixels))
            else:
                has_images = True
                self._image_locations.add(_get_location(path, name))
                yield name, pixels
        if not has_images:
            self._detached |= mask_locations
        elif _is_single_file(path):
            for sibling in self._list_sibling_masks(path):
                self._add_mask(sibling, *next(read_images([sibling])))

    def _resolve_masks(self) -> dict[_Location, NamedImage]:
        """Return each mask under the location of its image."""
        masks = {location: mask for location, mask in self._masks.items() if location in self._image_locations}
        for location, mask in self._masks.items():
            if location in self._image_locations:
                continue
            matches = [other for other in self._image_locations if other.stem == location.stem]
            if not matches or location not in self._detached:
                logger.warning("skipped %s: no image in its directory has its stem", mask[0])
            elif len(matches) > 1 or matches[0] in masks:
                raise UserError(
                    f"{mask[0]} is ambiguous: several images or masks have its stem. Move it beside its image."
                )
            else:
                masks[matches[0]] = mask
        return masks

    def match_images(self, images: Iterable[CroppedImage]) -> list[np.ndarray | None]:
        """Return the cropped mask, or None, of each image. Call it after reading every input."""
        if self._masks and not self._image_locations:
            raise UserError(f"Every input is a mask (NAME{MASK_SUFFIX}.png). Name the images too.")
        masks, cropped_masks = self._resolve_masks(), []
        for image in images:
            mask = masks.get(_get_location(image.input_path, image.name)) if image.input_path else None
            cropped_masks.append(None if mask is None else _crop_mask(*mask, image))
        return cropped_masks
