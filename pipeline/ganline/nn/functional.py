"""Operations on image batches of shape (n, height, width, channels), in each compiler's fastest form."""

from collections.abc import Callable

import numpy as np

from ganline.backend.interface import Tensor, framework, ops
from ganline.io.resampling import get_resize_matrix

BLUR_TAPS = np.array([1, 3, 3, 1], np.float32) / 8


def normalize_images(pixels: Tensor) -> Tensor:
    """Convert uint8 pixels to the networks' range, [-1, 1]."""
    return ops.cast(pixels, "float32") / 127.5 - 1


def quantize_images(images: Tensor) -> Tensor:
    return ops.cast(ops.clip(images * 127.5 + 128, 0, 255), "uint8")


def convert_to_rgb(images: Tensor) -> Tensor:
    return images if images.shape[-1] == 3 else ops.tile(images, (1, 1, 1, 3))


def convert_to_grey(images: Tensor) -> Tensor:
    """The BT.601 luma of RGB images, as one channel."""
    return convolve(images, np.array([0.299, 0.587, 0.114], np.float32).reshape(1, 1, 3, 1))


def pad_images(x: Tensor, pad_y: int, pad_x: int, mode: str = "constant") -> Tensor:
    return ops.pad(x, [[0, 0], [pad_y, pad_y], [pad_x, pad_x], [0, 0]], mode) if pad_y or pad_x else x


def add_bias(x: Tensor, bias: Tensor) -> Tensor:
    return framework.add_bias(x, ops.cast(bias, x.dtype))


def _apply_convolution(
    operation: Callable[..., Tensor], x: Tensor, kernel: Tensor, stride: int, padding: str
) -> Tensor:
    """Apply `operation`, as a 3D convolution of depth 1 if the batch size is 1.

    At that batch size, TensorFlow passes oneDNN a 2D layout for which it may have only its reference
    implementation, which is hundreds of times slower.
    """
    kernel = ops.cast(kernel, x.dtype)
    if framework.xla or x.shape[0] != 1:
        return operation(x, kernel, stride, padding)
    volume = operation(ops.expand_dims(x, 1), ops.expand_dims(kernel, 0), (1, stride, stride), padding)
    return ops.squeeze(volume, 1)


def convolve(x: Tensor, kernel: Tensor, stride: int = 1, padded: bool = True) -> Tensor:
    """Convolve with (k − 1) // 2 zeros on every side if `padded`. Keras's `same` is asymmetric at stride 2."""
    height, width = kernel.shape[:2]
    # Without AVX-512, oneDNN has only a reference implementation for the gradient of an oversized kernel.
    is_oversized = (x.shape[1] or height) < height or (x.shape[2] or width) < width
    if padded and not is_oversized and (stride == 1 or height % 2 == 0):  # `same` is symmetric here
        return _apply_convolution(ops.conv, x, kernel, stride, "same")
    if padded:
        x = pad_images(x, (height - 1) // 2, (width - 1) // 2)
    return _apply_convolution(ops.conv, x, kernel, stride, "valid")


def convolve_transposed(x: Tensor, kernel: Tensor, padding: str = "same") -> Tensor:
    """Apply a transposed convolution of stride 2. `kernel` is (height, width, outputs, inputs)."""
    return _apply_convolution(ops.conv_transpose, x, kernel, 2, padding)


def blur_images(x: Tensor, padding: int, gain: float = 1.0, stride: int = 1) -> Tensor:
    """Filter each channel with [1, 3, 3, 1] along both axes."""
    if framework.xla:  # XLA fuses shifted sums into one pass, and its depthwise convolution is slow
        x = pad_images(x, padding, padding)
        x = (x[:, :-3] + x[:, 3:] + 3 * (x[:, 1:-2] + x[:, 2:-1]))[:, ::stride]
        x = (x[:, :, :-3] + x[:, :, 3:] + 3 * (x[:, :, 1:-2] + x[:, :, 2:-1]))[:, :, ::stride]
        return x * (gain / 64)
    kernel = np.tile(np.outer(BLUR_TAPS, BLUR_TAPS)[:, :, None, None] * gain, (1, 1, x.shape[-1], 1))
    # In bfloat16, oneDNN takes forty times as long over the gradient of the strided form.
    dtype = x.dtype if stride == 1 else "float32"
    blurred = ops.depthwise_conv(pad_images(ops.cast(x, dtype), padding, padding), ops.cast(kernel, dtype), stride)
    return ops.cast(blurred, x.dtype)


def upsample_images(x: Tensor) -> Tensor:
    """Upsample 2× by zero insertion and blur. The cost is quadratic in the channel count."""
    kernel = 4 * np.outer(BLUR_TAPS, BLUR_TAPS)[:, :, None, None] * np.eye(x.shape[-1], dtype=np.float32)
    return convolve_transposed(x, kernel)


def average_pool(x: Tensor, factor: int) -> Tensor:
    """Average over non-overlapping `factor` × `factor` windows."""
    return ops.average_pool(x, factor, factor)  # on JAX, Keras fails to infer the stride


def max_pool(x: Tensor) -> Tensor:
    """Take the maximum over non-overlapping 2 × 2 windows."""
    count, height, width, channels = x.shape
    if framework.xla and height % 2 == width % 2 == 0:  # XLA compiles a pool's gradient to a scatter
        return ops.max(ops.reshape(x, (count, height // 2, 2, width // 2, 2, channels)), axis=(2, 4))
    return ops.max_pool(x, 2, 2)


def low_pass_images(x: Tensor) -> Tensor:
    """Remove detail finer than four pixels.

    Instance normalization discards colour, so a generator that adds a residual to this result starts with
    the correct colours. With a residual to the unfiltered image, it would learn the identity.
    """
    coarse = pad_images(average_pool(x, 4), 1, 1, "symmetric")
    return upsample_images(upsample_images(coarse))[:, 4:-4, 4:-4]


def resize_images(x: Tensor, size: int) -> Tensor:
    """Resize square images to `size`, antialiased and differentiable."""
    if x.shape[1] == size:
        return x
    _, side, _, channels = x.shape
    matrix = get_resize_matrix(side, size)
    rows = ops.matmul(ops.cast(matrix, x.dtype), ops.reshape(x, (-1, side, side * channels)))
    # A product that had the few channels as an axis of its own would leave most vector lanes idle.
    interleaved = ops.cast(np.kron(matrix.T, np.eye(channels, dtype=np.float32)), x.dtype)
    return ops.reshape(ops.matmul(ops.reshape(rows, (-1, side * channels)), interleaved), (-1, size, size, channels))


def compute_image_means(x: Tensor) -> Tensor:
    return ops.mean(ops.cast(x, "float32"), axis=tuple(range(1, x.ndim)))
