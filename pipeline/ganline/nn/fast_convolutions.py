"""Convolutions that are faster on a CPU than oneDNN's direct one, and equal to it up to rounding.

XLA needs none of them: on a GPU, cuDNN selects among such algorithms by itself.
"""

import functools
from typing import Literal

import numpy as np

from ganline.backend.interface import Tensor, framework, ops
from ganline.nn.functional import convolve, pad_images
from ganline.nn.winograd import convolve_winograd

type Padding = Literal["constant", "reflect"] | None

MIN_CHANNELS = 48  # with fewer, rearranging the pixels costs more than it saves
MIN_WINOGRAD_PIXELS = 512  # in a batch; with fewer, transforming the kernel costs more than it saves
MAX_PATCH_SIDE = 4  # of the output
VECTOR_LANES = 8  # float32 values in an AVX2 register


def select_algorithm(x: Tensor, kernel: Tensor, stride: int) -> Literal["direct", "winograd", "patches", "columns"]:
    """An export, whose batch size is dynamic, keeps its direct convolutions for other runtimes."""
    (count, height, width, _), (*size, inputs, outputs) = x.shape, kernel.shape
    if framework.xla or count is None or x.dtype != "float32":
        return "direct"
    if stride == 1 and size[1] == 7 and outputs < VECTOR_LANES <= inputs:
        return "columns"
    if min(inputs, outputs) < MIN_CHANNELS or size == [1, 1]:
        return "direct"
    is_dynamic = None in (height, width)
    if not is_dynamic and max(height, width) // stride <= MAX_PATCH_SIDE:
        return "patches"
    if stride == 1 and size == [3, 3] and (is_dynamic or count * height * width >= MIN_WINOGRAD_PIXELS):
        return "winograd"
    return "direct"


def _convolve_by_columns(x: Tensor, kernel: Tensor, padded: bool) -> Tensor:
    """For so few outputs that they would leave most vector lanes idle.

    Each column of the kernel gets output channels of its own, and a second convolution shifts and sums them.
    """
    height, width, inputs, outputs = kernel.shape
    columns = ops.reshape(ops.transpose(kernel, (0, 2, 1, 3)), (height, 1, inputs, width * outputs))
    shifts = np.eye(width * outputs, dtype=np.float32).reshape(-1, width, outputs).swapaxes(0, 1)[None]
    return convolve(convolve(x, columns, padded=padded), shifts, padded=padded)


def _compute_patch_indices(shape: list[int], size: tuple[int, int], stride: int) -> np.ndarray:
    indices = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    return np.lib.stride_tricks.sliding_window_view(indices, size, axis=(1, 2))[:, ::stride, ::stride]


def _convolve_patches(x: Tensor, kernel: Tensor, stride: int) -> Tensor:
    """One matrix product. oneDNN reuses a weight only along a row of the output, which here is too short."""
    *size, _, outputs = kernel.shape
    compute_indices = functools.partial(_compute_patch_indices, size=tuple(size), stride=stride)
    kernel, shape = ops.reshape(kernel, (-1, outputs)), list(x.shape[:3])
    patches = ops.reshape(framework.gather_pixels(x, compute_indices, shape), (-1, kernel.shape[0]))
    return ops.reshape(ops.matmul(patches, kernel), (*compute_indices(shape).shape[:3], outputs))


def convolve_optimized(x: Tensor, kernel: Tensor, stride: int = 1, padding: Padding = "constant") -> Tensor:
    """As `convolve`, by the fastest algorithm for these shapes. `padding` adds (k − 1) // 2 pixels on every side."""
    algorithm, kernel = select_algorithm(x, kernel, stride), ops.cast(kernel, x.dtype)
    if algorithm == "winograd":
        return convolve_winograd(pad_images(x, 1, 1) if padding == "constant" else x, kernel, padding == "reflect")
    if padding == "reflect" or (padding and algorithm == "patches"):
        x, padding = pad_images(x, (kernel.shape[0] - 1) // 2, (kernel.shape[1] - 1) // 2, padding), None
    if algorithm == "patches":
        return _convolve_patches(x, kernel, stride)
    if algorithm == "columns":
        return _convolve_by_columns(x, kernel, padded=bool(padding))
    return convolve(x, kernel, stride, padded=bool(padding))
