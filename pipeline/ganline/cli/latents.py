"""The parameters that select latents: seeds or files."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Group, Parameter, validators

MAX_INTEGER_COUNT = 100_000


def parse_integer_ranges(text: str) -> list[int]:
    """Expand a list such as `0-15,42`."""
    integers: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d+)\s*)?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not first <= last < 2**32:
            raise ValueError(f"{part!r} is not an integer below 2**32 or an ascending range, as in 0-15,42.")
        if len(integers) + last - first >= MAX_INTEGER_COUNT:
            raise ValueError(f"The list has more than {MAX_INTEGER_COUNT:,} integers.")
        integers += range(first, last + 1)
    return integers


def _validate_ranges(_: Any, text: str | None) -> None:
    if text is not None:
        parse_integer_ranges(text)


def _validate_finite(_: Any, value: float | Sequence[float]) -> None:
    if not all(map(math.isfinite, value if isinstance(value, Sequence) else [value])):
        raise ValueError("Must be finite.")


def create_exclusive_group(name: str) -> Group:
    return Group(f"{name} (choose one)", validator=validators.MutuallyExclusive())


LATENT_SOURCE = create_exclusive_group("Latents")
RANGES = Parameter(validator=_validate_ranges, metavar="LIST")
FINITE = Parameter(validator=_validate_finite, metavar="X")

SeedsFlag = Annotated[str, RANGES, Parameter(group=LATENT_SOURCE, help="Seeds, such as 0-15,42.")]
LatentsFlag = Annotated[
    list[Path] | None,
    Parameter(group=LATENT_SOURCE, consume_multiple=1, help="Files (.npy, .npz) or directories of latents."),
]
ClassFlag = Annotated[
    str | None,
    Parameter(
        name="--class",
        metavar="NAME",
        help="The class of a conditional model. Without it, seed n has class n modulo the number of classes.",
    ),
]
PsiFlag = Annotated[
    float, FINITE, Parameter(help="Truncation psi. Lower values give higher fidelity and less diversity.")
]


def select_latents(model: Any, seeds: str, paths: list[Path] | None) -> np.ndarray:
    return model.resolve_latents(paths or parse_integer_ranges(seeds))[0]
