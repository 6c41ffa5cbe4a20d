"""Captioned, labelled grids of images, and their stored form."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ganline.io.image_grid import GAP_PIXELS, make_image_grid, save_png
from ganline.io.images import decode_image

Images = Sequence[np.ndarray] | np.ndarray  # uint8, (height, width, channels) each


def split_image_grid(grid: np.ndarray, cell_shape: Sequence[int]) -> list[list[np.ndarray]]:
    """Invert `make_image_grid`, given the (height, width) of one image."""
    height, width = cell_shape
    return [
        [grid[top : top + height, left : left + width] for left in range(0, grid.shape[1], width + GAP_PIXELS)]
        for top in range(0, grid.shape[0], height + GAP_PIXELS)
    ]


@dataclass(frozen=True)
class Figure:
    """Rows of images of one size. Labels are optional; if given, there is one for each row or column."""

    caption: str
    rows: Sequence[Images]
    row_labels: Sequence[str] = ()
    column_labels: Sequence[str] = ()

    def __post_init__(self) -> None:
        if len(shapes := {image.shape[:2] for row in self.rows for image in row}) != 1:
            raise ValueError(f"The images of a figure must have one size, and got {sorted(shapes)}.")
        counts = {"row_labels": len(self.rows), "column_labels": max(map(len, self.rows))}
        for name, count in counts.items():
            if len(getattr(self, name)) not in (0, count):
                raise ValueError(f"Expected {count} {name}, and got {len(getattr(self, name))}.")


def save_figure(path: Path, figure: Figure) -> dict[str, Any]:
    """Write the images as one PNG, and return the JSON entry that `load_figure` needs."""
    save_png(path, make_image_grid(figure.rows))
    return {
        "file": path.name,
        "caption": figure.caption,
        "row_labels": list(figure.row_labels),
        "column_labels": list(figure.column_labels),
        "row_lengths": [len(row) for row in figure.rows],
        "cell_shape": figure.rows[0][0].shape[:2],
    }


def load_figure(directory: Path, entry: dict[str, Any]) -> Figure:
    cells = split_image_grid(decode_image((directory / entry["file"]).read_bytes()), entry["cell_shape"])
    rows = [row[:length] for row, length in zip(cells, entry["row_lengths"], strict=True)]
    return Figure(entry["caption"], rows, entry["row_labels"], entry["column_labels"])
