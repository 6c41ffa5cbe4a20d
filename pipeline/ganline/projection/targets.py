"""The images to project, each with its output stem and its mask."""

import collections
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ganline.faces.targets import CroppedImage, FacesChoice, InputCropper, require_faces
from ganline.io.dataset import Dataset
from ganline.io.images import InvalidImageError
from ganline.io.inputs import require_existing_paths
from ganline.io.outputs import get_distinct_stems
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.projection.config import ProjectStageConfig
from ganline.projection.saved_masks import SavedMasks

logger = logging.getLogger(__name__)


class Target(NamedTuple):
    stem: str
    pixels: np.ndarray
    mask: np.ndarray | None = None  # (size, size, 1), uint8


def _compute_mask(image: CroppedImage, mask_method: str) -> np.ndarray | None:
    if mask_method == "none":
        return None
    from ganline.faces.masks import compute_face_mask  # dlib and OpenCV are not installed on every GPU host

    try:
        return compute_face_mask(image.pixels, grabcut=mask_method == "grabcut")
    except InvalidImageError as reason:
        logger.warning("%s: %s, so the whole image is compared", image.name, reason)
        return None


def _create_cropper(gan: StyleGAN2, faces: FacesChoice) -> InputCropper:
    return InputCropper(gan.generator.size, gan.generator.channels, faces, gan.model.faces)


def create_targets(
    images: list[CroppedImage], mask_method: str, saved_masks: Sequence[np.ndarray | None] = ()
) -> list[Target]:
    """Give each image a distinct stem, and its entry of `saved_masks` or else a mask by `mask_method`."""
    stems = get_distinct_stems(image.name for image in require_faces(images))
    return [
        Target(stem, image.pixels, _compute_mask(image, mask_method) if mask is None else mask)
        for stem, image, mask in zip(stems, images, saved_masks or [None] * len(images), strict=True)
    ]


def load_targets(
    paths: Sequence[Path], gan: StyleGAN2, faces: FacesChoice, mask_method: str, limit: int | None = None
) -> list[Target]:
    """Read and crop the first `limit` images at `paths`. NAME.mask.png is the mask of NAME."""
    require_existing_paths(paths)
    cropper, masks, images = _create_cropper(gan, faces), SavedMasks(), list[CroppedImage]()
    for path in paths:
        sources = masks.read_images(path)
        images += itertools.islice(cropper.crop_files(path, sources), limit and limit - len(images))
        collections.deque(sources, maxlen=0)  # a mask may follow the last selected image
    return create_targets(images, mask_method, masks.match_images(images))


def load_stage_targets(gan: StyleGAN2, config: ProjectStageConfig) -> list[Target]:
    if config.split is None:
        return load_targets([config.images], gan, config.faces, config.mask, config.limit)
    rows = Dataset(config.images).read(config.split, config.limit)
    images = _create_cropper(gan, config.faces).crop_images(zip(rows.ids, rows.pixels, strict=True), True)
    return create_targets(list(images), config.mask)
