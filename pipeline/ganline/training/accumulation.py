"""One Adam step from a batch that is too large to hold at once."""

from collections.abc import Callable

import numpy as np

from ganline.backend.interface import RandomStream, Tensor, ops
from ganline.training.adam import Adam
from ganline.training.checkpoints import TrainState
from ganline.training.trainer import Batch, Scalars, UpdateFn

# From one part of a batch: the gradient, other changes to the state, and scalars for the curves.
GradientFn = Callable[[TrainState, Batch, RandomStream], tuple[Tensor, TrainState, Scalars]]


def init_accumulator(parts: int, **weights: np.ndarray) -> TrainState:
    """The state that `accumulate_gradients` needs for these networks."""
    sums = {f"{network}_sum": np.zeros_like(vector) for network, vector in weights.items()}
    return sums | {"part": np.zeros((), np.int32)} if parts > 1 else {}


def accumulate_gradients(gradient_fn: GradientFn, network: str, adam: Adam, parts: int) -> list[UpdateFn]:
    """Updates that run `gradient_fn` on each part of the batch's `pixels`, then step by the mean gradient."""
    total = f"{network}_sum"

    def update_at_once(state: TrainState, batch: Batch, random: RandomStream) -> tuple[TrainState, Scalars]:
        gradient, changes, scalars = gradient_fn(state, batch, random)
        return changes | {network: adam.apply_gradient(state[network], gradient)}, scalars

    def add_part(state: TrainState, batch: Batch, random: RandomStream) -> tuple[TrainState, Scalars]:
        pixels = ops.reshape(batch["pixels"], (parts, -1, *batch["pixels"].shape[1:]))
        gradient, changes, scalars = gradient_fn(
            state, batch | {"pixels": ops.take(pixels, state["part"], axis=0)}, random
        )
        return changes | {total: state[total] + gradient, "part": state["part"] + 1}, scalars

    def apply_sum(state: TrainState, _batch: Batch, _random: RandomStream) -> tuple[TrainState, Scalars]:
        cleared = {name: ops.zeros_like(state[name]) for name in (total, "part")}
        return cleared | {network: adam.apply_gradient(state[network], state[total] / parts)}, {}

    return [update_at_once] if parts == 1 else [*[add_part] * parts, apply_sum]
