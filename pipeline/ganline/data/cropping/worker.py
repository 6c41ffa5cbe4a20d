"""The task of a worker: decode each item, crop its squares, resize each once, and encode them."""

import hashlib
from collections.abc import Iterator

import numpy as np

from ganline.data.cropping.config import DatasetConfig
from ganline.data.cropping.items import CropResult, Item, Skip, Span
from ganline.faces.crop import crop_faces
from ganline.io.archives import SourceFile
from ganline.io.dataset import Row, assign_split, hash_to_fraction
from ganline.io.images import (
    InvalidImageError,
    NotAnImageError,
    convert_channels,
    crop_center_square,
    encode_png,
    resize_image,
)
from ganline.io.inputs import read_image
from ganline.io.padding import pad_to_square

THUMBNAIL_SIDE = 12


def _crop_random_squares(pixels: np.ndarray, digest: str, config: DatasetConfig) -> list[tuple[np.ndarray, int]]:
    """The crops depend only on the pixels and the seed, so renaming a file changes none."""
    height, width = pixels.shape[:2]
    short_side = min(height, width)
    # At least `size` where the image allows it: a GAN would learn the blur of upscaling.
    lower_bound = min(short_side, max(config.size, config.min_size))
    min_side, max_side = (max(lower_bound, round(fraction * short_side)) for fraction in config.window)
    windows: dict[tuple[int, int, int], None] = {}  # an ordered set
    for index in range(config.crops):
        side_fraction, top_fraction, left_fraction = (
            hash_to_fraction(f"{digest} {config.seed} {index} {axis}") for axis in "syx"
        )
        side = min_side + int(side_fraction * (max_side - min_side + 1))
        windows[int(top_fraction * (height - side + 1)), int(left_fraction * (width - side + 1)), side] = None
    return [(resize_image(pixels[y : y + s, x : x + s], config.size, config.size), s) for y, x, s in windows]


def _crop_squares(
    pixels: np.ndarray, digest: str, config: DatasetConfig, was_transparent: bool
) -> list[tuple[np.ndarray, int]]:
    """Return each square, resized to `config.size`, with its side in the source image."""
    if config.faces:
        squares = crop_faces(pixels, config.size, config.faces, every=config.every_face)
    elif config.crops:
        squares = _crop_random_squares(pixels, digest, config)
    elif config.fit == "pad":
        squares = [(pad_to_square(pixels, config.size, was_transparent), max(pixels.shape[:2]))]
    else:
        squares = [(crop_center_square(pixels, config.size), min(pixels.shape[:2]))]
    if (largest := max(side for _, side in squares)) < config.min_size:
        raise InvalidImageError(f"too small: {largest} pixels, and min_size is {config.min_size}")
    return [square for square in squares if square[1] >= config.min_size]


def _crop_image(item: Item, pixels: np.ndarray, config: DatasetConfig, was_transparent: bool = False) -> CropResult:
    content = hashlib.sha256(repr(pixels.shape).encode())
    content.update(np.ascontiguousarray(pixels).data)
    digest = content.hexdigest()
    squares = _crop_squares(pixels, digest, config, was_transparent)
    origin, owner, licence, subject = item.credit
    # By content, so that renaming or adding files changes no split, and all crops of an image are in one.
    split = item.split or assign_split(subject or digest, config.holdout)
    has_multiple_crops = config.crops > 1 or config.every_face
    rows = [
        Row(
            f"{item.id}#{index}" if has_multiple_crops else item.id,
            encode_png(convert_channels(square, config.channels)),
            *(item.label, split, origin, owner, licence),
        )
        for index, (square, _) in enumerate(squares)
    ]
    return CropResult(item.name, rows, digest, is_enlarged=any(side < config.size for _, side in squares))


def _crop_file(item: Item, file: SourceFile, config: DatasetConfig) -> CropResult:
    pixels = read_image(file, keep_alpha=config.fit == "pad")
    if pixels.shape[-1] != 4:
        return _crop_image(item, pixels, config)
    return _crop_image(item, read_image(file), config, was_transparent=bool(pixels[..., 3].min() < 255))


def _crop_key_frames(item: Item, span: Span, config: DatasetConfig) -> Iterator[CropResult | Skip]:
    from ganline.data.cropping.keyframes import extract_usable_image, select_key_frames

    for candidate in select_key_frames(span, config.film):
        time = f"{candidate.frame.time_s:09.3f}".replace(".", "_")
        name = f"{item.name} at {candidate.frame.time_s:.3f} s"
        shot = f"{item.id.rpartition('/')[2]} {candidate.shot_s}"  # all frames of a shot are in one split
        credit = item.credit._replace(subject=item.credit.subject or shot)
        try:
            pixels = extract_usable_image(candidate, config.film)
            result = _crop_image(item._replace(name=name, id=f"{item.id}@{time}", credit=credit), pixels, config)
            yield result._replace(thumbnail=resize_image(pixels, THUMBNAIL_SIDE, THUMBNAIL_SIDE))
        except InvalidImageError as reason:
            yield Skip(name, str(reason))


def crop_batch(config: DatasetConfig, items: list[Item]) -> list[list[CropResult | Skip]]:
    """Return the outcomes of each item: one for an image, and one for each key frame of a span."""
    outcomes = []
    for item in items:
        outcome: list[CropResult | Skip] = []
        try:
            if isinstance(item.content, Span):
                outcome.extend(_crop_key_frames(item, item.content, config))
            elif isinstance(item.content, SourceFile):
                outcome.append(_crop_file(item, item.content, config))
            else:
                outcome.append(_crop_image(item, convert_channels(item.content, 3), config))
        except InvalidImageError as reason:
            outcome.append(Skip(item.name, str(reason), is_error=not isinstance(reason, NotAnImageError)))
        outcomes.append(outcome)
    return outcomes
