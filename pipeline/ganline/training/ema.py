"""The exponential moving average of a generator. GAN weights oscillate, so it gives better images."""

import math

from ganline.backend.interface import Tensor, ops

RAMP = 0.05


def update_ema(
    average: Tensor, weights: Tensor, half_life: float, update_count: Tensor | None, ramp: float = RAMP
) -> Tensor:
    """`half_life` is in updates. It is at most `ramp` × `update_count`, if given, to forget the initial weights."""
    ramped = half_life if update_count is None else ops.minimum(ramp * update_count, half_life)
    return weights + ops.exp(math.log(0.5) / ops.maximum(ramped, 1e-8)) * (average - weights)
