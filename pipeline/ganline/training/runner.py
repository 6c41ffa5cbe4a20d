"""Running a trainer's steps, and estimating how long they take."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from ganline.backend.interface import (
    RandomStream,
    check_batch_divisible,
    compile_update,
    keras,
    make_random_key,
    ops,
    to_device,
)
from ganline.training.checkpoints import TrainState
from ganline.training.trainer import Batch, Scalars, Trainer, UpdateFn

SAMPLED_STEPS = 2000
TIMING_SECONDS = 0.4  # for each update function
TIMING_FRACTION = 0.02  # of the run's own calls of it


class StepRunner:
    """Runs one step at a time: prefetches its batch, and compiles each update function on first use."""

    def __init__(self, trainer: Trainer) -> None:
        check_batch_divisible(trainer.batch_size)
        self.trainer = trainer
        self._compiled: dict[UpdateFn, Callable[..., Any]] = {}
        self._reader = ThreadPoolExecutor(1)
        self._prefetched: dict[int, Future[Batch]] = {}

    def _read_batch(self, step: int) -> Batch:
        return to_device(self.trainer.get_batch(step) | {"step": np.float32(step)})

    def _compile_update(self, update: UpdateFn) -> Callable[..., Any]:
        if update not in self._compiled:
            self._compiled[update] = compile_update(
                lambda state, batch, key: update(state, batch, RandomStream(key)), self.trainer.frozen
            )
        return self._compiled[update]

    def run_step(self, state: TrainState, step: int) -> tuple[TrainState, Scalars]:
        """Return the next state and the step's scalars. `state` is consumed: see `compile_update`."""
        batch = self._prefetched[step].result() if step in self._prefetched else self._read_batch(step)
        self._prefetched = {step + 1: self._reader.submit(self._read_batch, step + 1)}
        scalars: Scalars = {}
        for index, update in enumerate(self.trainer.get_update_fns(step)):
            key = make_random_key(self.trainer.config.seed, step, index)
            state, new_scalars = self._compile_update(update)(state, batch, key)
            scalars |= new_scalars
        return state, scalars

    def _time_update(self, update: UpdateFn, state: TrainState, step: int, max_calls: float) -> float:
        function, batch, key = self._compile_update(update), self._read_batch(step), make_random_key(0)

        def run_calls(count: int) -> float:
            started = time.perf_counter()
            for _ in range(count):
                result = function(keras.tree.map_structure(ops.copy, state), batch, key)  # it consumes its state
            np.asarray(min(keras.tree.flatten(result), key=lambda x: np.prod(x.shape)))  # waits for the device
            return (time.perf_counter() - started) / count

        run_calls(1)  # compiles
        seconds = run_calls(1)
        count = int(min(TIMING_SECONDS / seconds, max_calls))
        return run_calls(count) if count > 1 else seconds

    def estimate_seconds(self, state: TrainState, first_step: int = 0) -> float:
        """The duration of the steps from `first_step` on. Updates are pure, so timing them changes nothing."""
        remaining = range(first_step, self.trainer.step_count)
        steps = np.random.default_rng(0).choice(len(remaining), min(len(remaining), SAMPLED_STEPS), replace=False)
        calls, example_steps = Counter[UpdateFn](), dict[UpdateFn, int]()
        for step in (remaining[index] for index in steps):
            updates = self.trainer.get_update_fns(step)
            calls.update(updates)
            example_steps |= dict.fromkeys(updates, step)
        scale = len(remaining) / max(len(steps), 1)
        return sum(
            count * scale * self._time_update(update, state, example_steps[update], count * scale * TIMING_FRACTION)
            for update, count in calls.items()
        )
