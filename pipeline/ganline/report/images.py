"""Images for the page: inline, one element each, at a size that shows their defects."""

import base64
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ganline.io.image_grid import GAP_PIXELS
from ganline.io.images import decode_image, encode_png
from ganline.metrics.figures import split_image_grid

MIN_DISPLAY_WIDTH, MAX_DISPLAY_WIDTH = 128, 288  # CSS pixels; the zoom shows every pixel of a wider image


class InlineImage(NamedTuple):
    url: str
    width: int
    height: int
    is_enlarged: bool


def encode_inline_image(image: np.ndarray) -> InlineImage:
    """A small image is enlarged by the nearest integer factor, so that its pixels stay square."""
    height, width = image.shape[:2]
    scale = min(max(round(MIN_DISPLAY_WIDTH / width), 1), MAX_DISPLAY_WIDTH / width)
    url = f"data:image/png;base64,{base64.b64encode(encode_png(image)).decode()}"
    return InlineImage(url, round(width * scale), round(height * scale), scale > 1)


def read_image_grid(path: Path) -> list[list[np.ndarray]]:
    """Read a grid of square images whose size is not recorded. The white gaps between them give that size."""
    grid = decode_image(path.read_bytes())
    height, width = grid.shape[:2]
    is_white_row, is_white_column = (grid == 255).all(axis=(1, 2)), (grid == 255).all(axis=(0, 2))
    for size in range(4, min(height, width) + 1):
        stride = size + GAP_PIXELS
        is_divisor = (height + GAP_PIXELS) % stride == (width + GAP_PIXELS) % stride == 0
        if is_divisor and is_white_row[size::stride].all() and is_white_column[size::stride].all():
            rows = split_image_grid(grid, (size, size))
            for row in rows:
                while len(row) > 1 and (row[-1] == 255).all():  # the padding of a short row
                    row.pop()
            return rows
    return [[grid]]
