"""The losses that tie a cartoon to its photo."""

from ganline.backend.interface import Tensor, ops
from ganline.nn.functional import average_pool, convert_to_grey

SPARSITY_EPSILON = 1e-5
STRUCTURE_EPSILON = 0.0036  # SSIM's C2 for a range of 2


def compute_l1(difference: Tensor) -> Tensor:
    return ops.mean(ops.abs(difference))


def compute_chroma_loss(difference: Tensor) -> Tensor:
    return compute_l1(difference - convert_to_grey(difference))


def compute_structure_loss(first: Tensor, second: Tensor) -> Tensor:
    """1 − SSIM's contrast-structure term, in grey at a quarter of the resolution, in 4×4 windows."""
    a, b = (average_pool(convert_to_grey(images), 4) for images in (first, second))
    moments = ops.average_pool(ops.concatenate([a, b, a * b, a * a + b * b], axis=3), 4, 2)
    mean_a, mean_b, product, squares = ops.split(moments, 4, axis=3)
    covariance, variance = product - mean_a * mean_b, squares - mean_a * mean_a - mean_b * mean_b
    return 1 - ops.mean((2 * covariance + STRUCTURE_EPSILON) / (variance + STRUCTURE_EPSILON))


def compute_sparsity_loss(images: Tensor) -> Tensor:
    """The mean root of the gradient's norm. It is concave, so one sharp edge costs less than a ramp."""
    dy, dx = (images[:, 1:, :-1] - images[:, :-1, :-1]), (images[:, :-1, 1:] - images[:, :-1, :-1])
    return ops.mean(ops.sqrt(ops.sqrt(ops.mean(dy * dy + dx * dx, axis=3) + SPARSITY_EPSILON)))


def compute_content_loss(features: Tensor, photo_features: Tensor, norm: str) -> Tensor:
    """Relative to the photos' own features, so that one weight suits every VGG and layer."""
    function = ops.abs if norm == "l1" else ops.square
    return ops.mean(function(features - photo_features)) / ops.mean(function(photo_features))
