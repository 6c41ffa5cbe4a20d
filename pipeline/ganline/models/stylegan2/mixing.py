"""Style-mixing grids and latent interpolation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ganline.config.errors import UserError
from ganline.io.image_grid import tile_images
from ganline.models.stylegan2.editing import Layers

if TYPE_CHECKING:
    from ganline.models.stylegan2.inference import StyleGAN2

CATMULL_ROM_BASIS = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


def make_mixing_grid(
    model: StyleGAN2, row_latents: np.ndarray, column_latents: np.ndarray, layers: Layers, psi: float = 1
) -> np.ndarray:
    """Each cell has its row's latent with `layers` from its column's. The unmixed images are the headers."""
    rows = [part for w in row_latents for part in (w[None], model.mix_latents(w, column_latents, layers))]
    cells = list(model.draw(np.concatenate([column_latents, *rows]), psi))
    return tile_images([np.full_like(cells[0], 255), *cells], len(column_latents) + 1)


def generate_loop_segments(keyframes: np.ndarray, frame_count: int) -> Iterator[np.ndarray]:
    """For each keyframe, the `frame_count` latents from it towards the next, on a closed Catmull-Rom spline."""
    if len(keyframes) < 2:
        raise UserError(f"Interpolation needs at least 2 `keyframes` (seeds or latents), not {len(keyframes)}.")
    positions = np.arange(frame_count)[:, None] / frame_count
    weights = (positions ** np.arange(4) @ CATMULL_ROM_BASIS).astype(np.float32)
    return (
        np.tensordot(weights, keyframes[np.arange(index - 1, index + 3) % len(keyframes)], 1)
        for index in range(len(keyframes))
    )
