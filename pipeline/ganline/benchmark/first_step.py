"""The results of a trainer's updates from its initial state, for comparison between devices."""

import numpy as np

from ganline.backend.interface import RandomStream, Tensor, compile_function, ops, to_device, to_numpy
from ganline.benchmark.throughput import count_cycle_steps
from ganline.training.checkpoints import TrainState, flatten_state
from ganline.training.trainer import Trainer, UpdateFn

WEIGHT_NOISE = 1e-3


class HostRandomStream(RandomStream):
    """NumPy's samples, as constants: a framework's generator may give other numbers on another device."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def normal(self, *shape: int) -> Tensor:
        return ops.convert_to_tensor(self.rng.standard_normal(shape, np.float32))

    def uniform(self, *shape: int) -> Tensor:
        return ops.convert_to_tensor(self.rng.random(shape, np.float32))


def _perturb_weights(state: TrainState) -> TrainState:
    """A layer that starts at zero would block the gradients of all layers before it."""
    rng = np.random.default_rng(0)
    return state | {
        name: part | {"weights": part["weights"] + WEIGHT_NOISE * rng.standard_normal(len(part["weights"]), np.float32)}
        for name, part in state.items()
        if isinstance(part, dict) and "weights" in part
    }


def compute_first_step(trainer: Trainer) -> dict[str, np.ndarray]:
    """By "update index/name": each state entry that an update changes, and its scalars as one vector.

    Each update starts from the initial state, so that one's rounding errors are not amplified by the next.
    """
    state, batch = to_device((_perturb_weights(trainer.init_state()), trainer.get_batch(0) | {"step": np.float32(0)}))
    updates = dict.fromkeys(fn for step in range(count_cycle_steps(trainer)) for fn in trainer.get_update_fns(step))

    def run_update(update: UpdateFn) -> dict[str, np.ndarray]:
        function = compile_function(lambda state, batch: update(state, batch, HostRandomStream()), trainer.frozen)
        changes, scalars = to_numpy(function(state, batch))
        return changes | {"scalars": np.array([scalars[name] for name in sorted(scalars)])}

    return flatten_state({str(index): run_update(update) for index, update in enumerate(updates)})
