"""Batches as a function of (seed, step), so that a resumed run sees what an uninterrupted one would."""

import functools

import numpy as np


@functools.lru_cache(maxsize=64)
def _get_permutation(count: int, seed: int, stream: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, stream, epoch]).permutation(count)


def get_shuffled_indices(positions: np.ndarray, count: int, seed: int, stream: int = 0) -> np.ndarray:
    """Index an infinite sequence in which each of `count` rows occurs once per epoch."""
    return np.array([_get_permutation(count, seed, stream, int(at) // count)[at % count] for at in positions])


def sample_batch_indices(step: int, batch: int, count: int, seed: int, stream: int = 0) -> np.ndarray:
    return get_shuffled_indices(np.arange(step * batch, (step + 1) * batch), count, seed, stream)


def sample_balanced_indices(step: int, batch: int, members: list[np.ndarray], seed: int) -> np.ndarray:
    """As `sample_batch_indices`, with the classes taking turns however few members one has."""
    turns, classes = np.divmod(np.arange(step * batch, (step + 1) * batch), len(members))
    return np.array(
        [
            members[label][get_shuffled_indices(turns[[index]], len(members[label]), seed, int(label))[0]]
            for index, label in enumerate(classes)
        ]
    )


def flip_randomly(pixels: np.ndarray, step: int, seed: int) -> np.ndarray:
    """Flip about half of a batch from left to right."""
    flip = np.random.default_rng([seed, step]).random(len(pixels)) < 0.5
    return np.where(flip[:, None, None, None], pixels[:, :, ::-1], pixels)


def select_preview_indices(count: int) -> np.ndarray:
    """Eight indices, evenly spaced over a dataset."""
    return np.linspace(0, count - 1, 8).astype(int)


def crop_randomly(pixels: np.ndarray, size: int, step: int, seed: int, stream: int = 0) -> np.ndarray:
    """One square crop of each image, at the image's native scale.

    Args:
        pixels: A batch of (n, height, width, channels).
        size: The side of a crop. An axis that is not longer than `size` is kept whole.
        step: The training step, which selects the offsets together with `seed` and `stream`.
        seed: The run's seed.
        stream: Batches of one shape with the same `stream` get the same offsets, so paired images stay aligned.
    """
    offset_counts = np.maximum(np.array(pixels.shape[1:3]) - size, 0) + 1
    # The last 1 separates this sequence from those of the permutations and the flips.
    offsets = np.random.default_rng([seed, stream, step, 1]).integers(offset_counts, size=(len(pixels), 2))
    return np.stack(
        [image[top : top + size, left : left + size] for image, (top, left) in zip(pixels, offsets, strict=True)]
    )
