"""Several images tiled into one."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ganline.io.files import write_file_atomically
from ganline.io.images import convert_channels, encode_png

GAP_PIXELS = 2


def make_image_grid(rows: Iterable[Iterable[np.ndarray]]) -> np.ndarray:
    """Tile equally sized images on a white background. Rows may differ in length."""
    cells = [list(row) for row in rows]
    height, width = cells[0][0].shape[:2]
    shape = (
        len(cells) * (height + GAP_PIXELS) - GAP_PIXELS,
        max(map(len, cells)) * (width + GAP_PIXELS) - GAP_PIXELS,
        3,
    )
    canvas = np.full(shape, 255, np.uint8)
    for y, row in enumerate(cells):
        for x, image in enumerate(row):
            top, left = y * (height + GAP_PIXELS), x * (width + GAP_PIXELS)
            canvas[top : top + height, left : left + width] = convert_channels(image, 3)
    return canvas


def tile_images(images: Sequence[np.ndarray] | np.ndarray, columns: int) -> np.ndarray:
    return make_image_grid(images[start : start + columns] for start in range(0, len(images), columns))


def save_png(path: Path, pixels: np.ndarray) -> None:
    with write_file_atomically(path) as partial:
        partial.write_bytes(encode_png(pixels))
