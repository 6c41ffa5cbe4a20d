"""Winograd's algorithm for 3×3 convolutions (Lavin and Gray, 2016), on TensorFlow without XLA."""

import functools

import numpy as np

from ganline.backend.interface import Tensor, framework, ops

TILE_SIZE = 4  # of Winograd's output
WINDOW_SIZE = TILE_SIZE + 2  # of the input
POINTS = np.array([0, 1, -1, 0.5, -2])  # of the interpolation; the last one is at infinity


def _make_vandermonde(column_count: int) -> np.ndarray:
    return np.vstack([np.vander(POINTS, column_count, increasing=True), np.eye(column_count)[-1]])


# In one dimension, the result is OUTPUT @ ((KERNEL @ kernel) * (INPUT @ window)).
INPUT_TRANSFORM = np.linalg.inv(_make_vandermonde(WINDOW_SIZE)).T.astype(np.float32)
KERNEL_TRANSFORM = _make_vandermonde(3).astype(np.float32)
OUTPUT_TRANSFORM = _make_vandermonde(TILE_SIZE).T.astype(np.float32)


def _transform_tiles(matrix: np.ndarray, tiles: Tensor) -> Tensor:
    """Multiply both of the first two axes of `tiles`, which have the side `matrix.shape[1]`, by `matrix`."""
    outputs, inputs = matrix.shape
    rows = ops.matmul(matrix, ops.reshape(tiles, (inputs, -1)))
    return ops.matmul(matrix, ops.reshape(rows, (outputs, inputs, -1)))


def _compute_window_indices(shape: np.ndarray, reflect: bool) -> np.ndarray:
    """For a batch of (n, height, width), the flat index of each window's pixels.

    The result is (WINDOW_SIZE, WINDOW_SIZE, n, tile rows, tile columns).
    """
    indices: np.ndarray = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    if reflect:
        indices = np.pad(indices, [(0, 0), (1, 1), (1, 1)], "reflect")
    # These further inputs of the last tiles affect only discarded outputs.
    indices = np.pad(indices, [(0, 0), *((0, (2 - side) % TILE_SIZE) for side in indices.shape[1:])], "edge")
    windows = np.lib.stride_tricks.sliding_window_view(indices, (WINDOW_SIZE, WINDOW_SIZE), axis=(1, 2))
    return np.ascontiguousarray(windows[:, ::TILE_SIZE, ::TILE_SIZE].transpose(3, 4, 0, 1, 2))


def convolve_winograd(x: Tensor, kernel: Tensor, reflect: bool) -> Tensor:
    """Convolve with a 3×3 kernel by F(4×4, 3×3), which has a quarter of the multiplications.

    The padding is one reflected pixel, or none. The sides of `x` may be dynamic.
    """
    (count, height, width, inputs), outputs = ops.shape(x), kernel.shape[3]
    compute_indices = functools.partial(_compute_window_indices, reflect=reflect)
    windows = framework.gather_pixels(x, compute_indices, [count, height, width])
    products = ops.matmul(
        ops.reshape(_transform_tiles(INPUT_TRANSFORM, windows), (WINDOW_SIZE**2, -1, inputs)),
        ops.reshape(_transform_tiles(KERNEL_TRANSFORM, kernel), (WINDOW_SIZE**2, inputs, outputs)),
    )
    height, width = (height, width) if reflect else (height - 2, width - 2)
    row_count, column_count = (-(-side // TILE_SIZE) for side in (height, width))
    tiles = _transform_tiles(OUTPUT_TRANSFORM, products)
    tiles = ops.reshape(tiles, (TILE_SIZE, TILE_SIZE, count * row_count, column_count, outputs))
    images = ops.reshape(
        ops.transpose(tiles, (2, 0, 3, 1, 4)), (count, TILE_SIZE * row_count, TILE_SIZE * column_count, outputs)
    )
    is_cropped = None in x.shape or height % TILE_SIZE or width % TILE_SIZE
    return images[:, :height, :width] if is_cropped else images
