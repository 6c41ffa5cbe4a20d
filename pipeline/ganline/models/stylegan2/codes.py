"""A latent code for each training image, so that a regression loss can tie every part of the data to a part of Z.

An adversarial loss alone does not penalize a generator for omitting images. The codes are distributed as N(0, I),
so random latents fall among them.
"""

from statistics import NormalDist

import numpy as np

from ganline.backend.interface import Tensor, ops
from ganline.models.stylegan2.layers import ACTIVATION_GAIN
from ganline.models.stylegan2.networks import MAPPING_LR_MULTIPLIER, Generator

THUMBNAIL_SIZE = 16
MAX_CODE_DIM = 48
GAUSSIANIZATION_ROUNDS = 30
CODE_CORRELATION = 0.98  # between a code and the z that stands for it
HIDDEN_MEAN, W_MEAN = 2.8, 1.4  # in standard deviations, of a linear mapping network's activations


def _sample_rotation(dimension: int, rng: np.random.Generator) -> np.ndarray:
    return np.linalg.qr(rng.standard_normal((dimension, dimension)))[0]


def _gaussianize_rows(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Replace values by the normal quantiles of their ranks, along random axes (Laparra et al., 2011)."""
    count, dimension = rows.shape
    quantiles = np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)])
    for _ in range(GAUSSIANIZATION_ROUNDS):
        rotation = _sample_rotation(dimension, rng)
        rows = quantiles[(rows @ rotation).argsort(axis=0).argsort(axis=0)] @ rotation.T
    return rows


def compute_codes(pixels: np.ndarray, labels: np.ndarray, z_dim: int, mirror: bool) -> np.ndarray:
    """Return Gaussianized principal components of thumbnails, as (orientations, n, code_dim).

    Args:
        pixels: uint8 images of (n, size, size, channels).
        labels: The codes of the images that share a label are Gaussianized together.
        z_dim: A quarter of z, or more, is left for what a code does not determine.
        mirror: Add a second orientation, for the mirrored images.
    """
    factor, rng = pixels.shape[1] // THUMBNAIL_SIZE, np.random.default_rng(0)
    shape = THUMBNAIL_SIZE, factor, THUMBNAIL_SIZE, factor, -1
    thumbnails = np.stack([image.reshape(shape).mean(axis=(1, 3), dtype=np.float32) for image in pixels])
    orientations = [thumbnails, thumbnails[:, :, ::-1]] if mirror else [thumbnails]
    rows, labels = np.concatenate(orientations).reshape(-1, thumbnails[0].size), np.tile(labels, len(orientations))
    rows -= rows.mean(axis=0)
    code_dim = max(min(MAX_CODE_DIM, z_dim * 3 // 4), 1)
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    codes = rows @ axes[:, ::-1][:, :code_dim] / np.sqrt(variances[::-1][:code_dim].clip(0) + 1e-3)
    for label in np.unique(labels):
        codes[labels == label] = _gaussianize_rows(codes[labels == label], rng)
    return codes.reshape(len(orientations), len(pixels), code_dim).astype(np.float32)


def insert_codes(z: Tensor, codes: Tensor) -> Tensor:
    """Correlate the first rows and columns of the normal sample `z` with `codes`. The result is still normal."""
    padding = [[0, total - length] for total, length in zip(z.shape, codes.shape, strict=True)]
    correlation = np.pad(np.full(codes.shape, CODE_CORRELATION, np.float32), padding)
    return ops.pad(codes, padding) * correlation + z * np.sqrt(1 - correlation**2)


def initialize_linear_mapping(generator: Generator, seed: int) -> None:
    """Make the mapping network nearly a rotation. Random layers would lose many directions of z."""
    rng, mean = np.random.default_rng(seed), np.zeros(generator.mapping[0].kernel.shape[0])
    for dense in generator.mapping:
        kernel = np.array(dense.kernel.numpy())
        scale = MAPPING_LR_MULTIPLIER * ACTIVATION_GAIN / np.sqrt(len(kernel))
        kernel[: generator.w_dim] = _sample_rotation(generator.w_dim, rng) / scale  # other rows are the class's
        # The bias keeps the activations on the positive side of the leaky ReLU.
        target = W_MEAN if dense is generator.mapping[-1] else HIDDEN_MEAN
        dense.kernel.assign(kernel)
        dense.bias.assign(((target - mean @ kernel * scale) / dense.gain).astype(np.float32))
        mean = np.full(generator.w_dim, target)
