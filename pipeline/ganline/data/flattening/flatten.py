"""Remove the texture of photos and keep their edges: the target that a cartoon generator starts from."""

import functools
from pathlib import Path

import cv2
import numpy as np

from ganline.config.runtime import RuntimeConfig
from ganline.data.flattening.config import FlattenConfig
from ganline.data.mapping import map_dataset
from ganline.io.dataset import Dataset

MARGIN = 7  # mirrored pixels, since the Fourier transform joins opposite borders
PENALTY_GROWTH = 3
MAX_PENALTY = 300


def smooth_l0(pixels: np.ndarray, weight: float) -> np.ndarray:
    """L0 gradient smoothing (Xu et al., 2011), by half-quadratic splitting."""
    padded = np.pad(pixels, [(MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)], "reflect")
    x = padded.transpose(2, 0, 1).astype(np.float32, order="C") / 255
    shape = x.shape[1:]
    cosines = np.cos(2 * np.pi * np.fft.fftfreq(shape[0]))[:, None] + np.cos(2 * np.pi * np.fft.rfftfreq(shape[1]))
    laplacian, spectrum, penalty = (4 - 2 * cosines).astype(np.float32), np.fft.rfft2(x), 2 * weight
    while penalty < MAX_PENALTY:
        dx, dy = np.roll(x, -1, 2) - x, np.roll(x, -1, 1) - x
        is_edge = (dx * dx + dy * dy).sum(0) > weight / penalty
        dx, dy = dx * is_edge, dy * is_edge
        divergence = np.roll(dx, 1, 2) - dx + np.roll(dy, 1, 1) - dy
        x = np.fft.irfft2((spectrum + penalty * np.fft.rfft2(divergence)) * (1 / (1 + penalty * laplacian)), shape)
        penalty *= PENALTY_GROWTH
    return (
        np.rint(x[:, MARGIN:-MARGIN, MARGIN:-MARGIN].transpose(1, 2, 0) * 255).clip(0, 255).astype(np.uint8, order="C")
    )


def flatten_photo(config: FlattenConfig, pixels: np.ndarray) -> np.ndarray:
    """The median and bilateral filters remove fine texture of high contrast, which L0 smoothing would keep."""
    cv2.setNumThreads(1)  # there is one worker for each core
    filtered = cv2.bilateralFilter(cv2.medianBlur(pixels, 3), 7, 30, 3)
    return smooth_l0(filtered.reshape(pixels.shape), config.smoothing)


def flatten_dataset(config: FlattenConfig, runtime: RuntimeConfig, output_directory: Path) -> Dataset:
    """Write a flattened copy of `config.dataset`, with the same ids, order and splits."""
    provenance = {"flattened": config.model_dump(exclude={"dataset"})}
    function = functools.partial(flatten_photo, config)
    return map_dataset(function, Dataset(config.dataset), output_directory, runtime, provenance)
