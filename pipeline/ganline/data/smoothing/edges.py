"""Blur the edges of cartoon images, and leave every other pixel unchanged."""

import functools
from pathlib import Path

import cv2
import numpy as np

from ganline.config.runtime import RuntimeConfig
from ganline.data.mapping import map_dataset
from ganline.data.smoothing.config import EdgesConfig
from ganline.io.dataset import Dataset


def smooth_edges(pixels: np.ndarray, config: EdgesConfig) -> np.ndarray:
    """Detect edges with Canny, dilate them, and copy the Gaussian-blurred image's pixels there."""
    shape = (config.kernel, config.kernel)
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[-1] == 3 else pixels
    edge_mask = cv2.dilate(cv2.Canny(gray, config.canny_low, config.canny_high), np.ones(shape, np.uint8))
    return cv2.copyTo(cv2.GaussianBlur(pixels, shape, 0), edge_mask, pixels.copy()).reshape(pixels.shape)


def _smooth_edges_in_worker(config: EdgesConfig, pixels: np.ndarray) -> np.ndarray:
    cv2.setNumThreads(1)  # there is one worker for each core
    return smooth_edges(pixels, config)


def smooth_dataset(config: EdgesConfig, runtime: RuntimeConfig, output_directory: Path) -> Dataset:
    """Write an edge-smoothed copy of `config.dataset`, with the same ids, order and splits."""
    function = functools.partial(_smooth_edges_in_worker, config)
    provenance = {"edges": config.model_dump(exclude={"dataset"})}
    return map_dataset(function, Dataset(config.dataset), output_directory, runtime, provenance)
