"""MS-SSIM (Wang, Simoncelli and Bovik, 2003), for square images of size 11 or more."""

import numpy as np

from ganline.backend.interface import Tensor, ops
from ganline.nn.functional import average_pool

WINDOW_SIZE = 11
SCALE_WEIGHTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])
DATA_RANGE = 2  # of images in [-1, 1]


def _compute_local_means(x: Tensor) -> Tensor:
    """Apply a Gaussian window without padding, as two products with one banded matrix."""
    offsets = np.arange(x.shape[1]) - np.arange(x.shape[1] - WINDOW_SIZE + 1)[:, None] - WINDOW_SIZE // 2
    band = np.exp(-(offsets**2) / (2 * 1.5**2)) * (np.abs(offsets) <= WINDOW_SIZE // 2)
    band = (band / band.sum(axis=1, keepdims=True)).astype(np.float32)
    return ops.einsum("jw,niwc->nijc", band, ops.einsum("ih,nhwc->niwc", band, x))


def compute_ms_ssim(first: Tensor, second: Tensor, max_scales: int = 5) -> Tensor:
    """Return 1 for equal images. Below 176² there are fewer than five scales; with one, this is plain SSIM."""
    weights = SCALE_WEIGHTS[: min((first.shape[1] // WINDOW_SIZE).bit_length(), max_scales)]
    a, b, product = first + 1, second + 1, 1.0
    for scale, weight in enumerate(weights / weights.sum()):
        if scale:
            a, b = average_pool(a, 2), average_pool(b, 2)
        moments = _compute_local_means(ops.concatenate([a, b, a * a + b * b, 2 * a * b], axis=3))
        mean_a, mean_b, squares, products = ops.split(moments, 4, axis=3)
        mean_product, mean_squares = 2 * mean_a * mean_b, ops.square(mean_a) + ops.square(mean_b)
        factor = (products - mean_product + (0.03 * DATA_RANGE) ** 2) / (
            squares - mean_squares + (0.03 * DATA_RANGE) ** 2
        )
        if scale == len(weights) - 1:
            factor = factor * (mean_product + (0.01 * DATA_RANGE) ** 2) / (mean_squares + (0.01 * DATA_RANGE) ** 2)
        # At or below 0, a fractional power has no gradient.
        product = product * ops.maximum(ops.mean(factor, axis=(1, 2)), 1e-4) ** float(weight)
    return ops.mean(product, axis=1)
