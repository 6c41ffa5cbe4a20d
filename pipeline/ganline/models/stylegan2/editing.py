"""Directions in W, and selections of layers. These functions use NumPy alone."""

import math
from collections.abc import Iterable

import numpy as np

from ganline.config.errors import UserError
from ganline.io.arrays import coerce_integer

type Layers = str | int | slice | Iterable[int] | None


def get_style_bands(num_ws: int) -> dict[str, slice]:
    """From 128² up: the layers at 4²–8², at 16²–32², and the rest. Smaller generators are split in thirds."""
    middle, fine = min(4, math.ceil(num_ws / 3)), min(8, math.ceil(2 * num_ws / 3))
    return {"coarse": slice(0, middle), "middle": slice(middle, fine), "fine": slice(fine, num_ws)}


def get_layer_mask(layers: Layers, num_ws: int, name: str = "layers") -> np.ndarray:
    """A boolean array of (num_ws, 1) that selects a band, a slice, layer indices or, for None, all layers."""
    if isinstance(layers, str):
        if layers not in (bands := get_style_bands(num_ws)):
            raise UserError(f"`{name}` must be layer indices or one of {', '.join(bands)}, not {layers!r}.")
        layers = bands[layers]
    mask = np.zeros((num_ws, 1), bool)
    if layers is None or isinstance(layers, slice):
        mask[layers or slice(None)] = True
    else:
        indices = layers if isinstance(layers, Iterable) else [layers]
        mask[[coerce_integer(index, name, 0, num_ws - 1) for index in indices]] = True
    if not mask.any():
        raise UserError(f"`{name}` selects none of the layers 0 to {num_ws - 1}.")
    return mask


def compute_principal_directions(samples: np.ndarray) -> np.ndarray:
    """The principal components of (n, w_dim) samples (Härkönen et al., 2020), by descending variance.

    Each row of the result is one standard deviation long.
    """
    variances, eigenvectors = np.linalg.eigh(np.cov(samples.T))
    directions = (eigenvectors * np.sqrt(variances.clip(0))).T[::-1]
    # An eigenvector's sign is arbitrary, so the largest element is made positive.
    largest = directions[np.arange(len(directions)), np.abs(directions).argmax(axis=1)]
    return (directions * np.sign(largest)[:, None]).astype(np.float32)
