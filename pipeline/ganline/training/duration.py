"""Choosing the length of a run from the time that is available for it."""

import math
from collections.abc import Callable
from typing import Any

from ganline.backend.interface import to_device
from ganline.config.errors import UserError
from ganline.training.runner import StepRunner
from ganline.training.trainer import Trainer

PROBE_KIMG = 100
STEP_FRACTION = 0.85  # of the time; the rest is for compiling, scoring and checkpoints


def _fit_kimg(trainer: Trainer, seconds: float) -> float:
    """The `kimg` at which this trainer's steps take `seconds`, to two significant digits."""
    total_kimg = trainer.step_count * trainer.batch_size / 1000
    rate = total_kimg / StepRunner(trainer).estimate_seconds(to_device(trainer.init_state()))
    kimg = STEP_FRACTION * seconds * rate - (total_kimg - trainer.config.kimg)  # less any other phase
    if kimg * 1000 < trainer.batch_size:
        raise UserError(f"`minutes` is too short at {rate * 1000:.3g} images a second. Raise it, or lower `size`.")
    return round(kimg, 1 - math.floor(math.log10(kimg)))


def select_length(create_trainer: Callable[..., Trainer], seconds: float) -> dict[str, Any]:
    """The settings that make a run last about `seconds`.

    Args:
        create_trainer: Takes settings as keywords, and returns the run's trainer with these in place.
        seconds: The time available.
    """
    probe = create_trainer(kimg=PROBE_KIMG)
    kimg = _fit_kimg(probe, seconds)
    candidate = create_trainer(kimg=kimg)
    if candidate.architecture == probe.architecture:
        return {"kimg": kimg}
    # At this length `auto` selects wider networks. They are slower, so their own length may not justify them.
    wide_kimg = _fit_kimg(candidate, seconds)
    if create_trainer(kimg=wide_kimg).architecture == candidate.architecture:
        return {"kimg": wide_kimg}
    return {"kimg": kimg, "recipe": probe.config.recipe}
