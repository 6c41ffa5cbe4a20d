"""Resizing as a matrix, which is differentiable and does not round to 8 bits."""

import functools

import numpy as np
from PIL import Image


@functools.lru_cache(maxsize=64)
def get_resize_matrix(input_size: int, output_size: int) -> np.ndarray:
    """Return the (output_size, input_size) weights of an antialiased bicubic resize along one axis."""
    identity = Image.fromarray(np.eye(input_size, dtype=np.float32))
    return np.array(identity.resize((input_size, output_size), Image.Resampling.BICUBIC))
