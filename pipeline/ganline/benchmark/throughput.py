"""The rate of a trainer's steps."""

import itertools
import statistics
import time
from typing import NamedTuple

import numpy as np

from ganline.backend.interface import to_device, to_numpy
from ganline.config.errors import UserError
from ganline.training.runner import StepRunner
from ganline.training.trainer import Trainer

MAX_CYCLE_STEPS = 64
REPEAT_COUNT = 3


class Throughput(NamedTuple):
    compile_seconds: float
    images_per_second: float  # the median of the repeats
    images_per_second_range: tuple[float, float]
    step_ms: float
    batch_ms: float  # to assemble a batch on the host; above `step_ms`, the device waits for its input


def count_cycle_steps(trainer: Trainer) -> int:
    """The number of steps after which the trainer's sequence of updates repeats."""
    schedule = [list(trainer.get_update_fns(step)) for step in range(2 * MAX_CYCLE_STEPS)]
    periods = (count for count in range(1, MAX_CYCLE_STEPS) if schedule[count:] == schedule[:-count])
    return next(periods, MAX_CYCLE_STEPS)


def measure_throughput(trainer: Trainer, seconds: float) -> Throughput:
    """Run whole cycles of steps as training does: one to compile, then `REPEAT_COUNT` timings of `seconds` in all."""
    runner, state, cycle_steps = StepRunner(trainer), to_device(trainer.init_state()), count_cycle_steps(trainer)
    steps = itertools.count()

    def time_steps(min_seconds: float) -> float:
        nonlocal state
        started, step_count = time.perf_counter(), 0
        while not step_count or time.perf_counter() - started < min_seconds:
            for step in itertools.islice(steps, cycle_steps):
                state, scalars = runner.run_step(state, step)
            step_count += cycle_steps
        values = to_numpy(scalars)  # waits for the device
        if invalid := [name for name, value in values.items() if not np.isfinite(value)]:
            raise UserError(f"These losses are not finite at step {step}: {', '.join(invalid)}.")
        return (time.perf_counter() - started) / step_count

    first, timings = time_steps(0), [time_steps(seconds / REPEAT_COUNT) for _ in range(REPEAT_COUNT)]
    started = time.perf_counter()
    for step in range(REPEAT_COUNT):
        trainer.get_batch(step)
    batch_seconds, median = (time.perf_counter() - started) / REPEAT_COUNT, statistics.median(timings)
    return Throughput(
        max(first - median, 0) * cycle_steps,
        trainer.batch_size / median,
        (trainer.batch_size / max(timings), trainer.batch_size / min(timings)),
        1000 * median,
        1000 * batch_seconds,
    )
