"""The maximum mean discrepancy, for KID and for the training loop's proxy KID."""

import math

import numpy as np

BLOCK_SIZE = 2048


def _compute_kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    base = (first @ second.T).astype(np.float64) / first.shape[1] + 1
    return base * base * base


def _split_into_blocks(count: int) -> list[np.ndarray]:
    """Return indices in blocks of nearly equal size: shuffled, as adjacent rows of a dataset are correlated."""
    return np.array_split(np.random.default_rng(0).permutation(count), math.ceil(count / BLOCK_SIZE))


def _compute_witness_values(features: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each row of `features`: its mean kernel with the other rows, minus its mean kernel with `other`."""
    values, other_blocks = [], _split_into_blocks(len(other))
    for block_index, indices in enumerate(_split_into_blocks(len(features))):
        block, other_block = features[indices], other[other_blocks[block_index % len(other_blocks)]]
        within, across = _compute_kernel(block, block), _compute_kernel(block, other_block)
        values.append((within.sum(axis=1) - within.diagonal()) / (len(indices) - 1) - across.mean(axis=1))
    return np.concatenate(values)


def compute_mmd(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Return the squared MMD of two (n, feature_dim) samples under a cubic kernel, and its standard error.

    The estimate is unbiased, so it can be negative. Above `BLOCK_SIZE` rows, only pairs within blocks count.
    """
    sides = [_compute_witness_values(first, second), _compute_witness_values(second, first)]
    variance = 4 * sum(side.var(ddof=1) / len(side) for side in sides)
    return float(sum(side.mean() for side in sides)), math.sqrt(variance)
