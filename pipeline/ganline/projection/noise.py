"""Regularization of optimised noise maps, which would otherwise encode the image themselves."""

from ganline.backend.interface import Tensor, ops
from ganline.nn.functional import average_pool, compute_image_means

PENALTY_WEIGHT = 1e5
SMALLEST_SCALE = 8


def compute_noise_penalty(maps: list[Tensor]) -> Tensor:
    """Return each image's squared correlation of neighbouring values, summed over all scales."""
    total = 0.0
    for x in maps:
        scales = [x]
        while scales[-1].shape[1] > SMALLEST_SCALE:
            scales.append(average_pool(scales[-1], 2))
        total += sum(ops.square(compute_image_means(y * ops.roll(y, 1, axis))) for y in scales for axis in (1, 2))
    return PENALTY_WEIGHT * total


def standardize_noise(x: Tensor) -> Tensor:
    centred = x - ops.mean(x, axis=(1, 2, 3), keepdims=True)
    return centred * ops.rsqrt(ops.mean(ops.square(centred), axis=(1, 2, 3), keepdims=True))
