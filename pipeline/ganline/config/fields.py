"""Field types that configs share, and the markers that say what a field is for.

Validation, checkpoint keys, fingerprints and `ganline train` read the markers, and list no field by name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

NONE_PATH = Path("data/none")


@dataclass(frozen=True)
class Input:
    """The field is a path that dvc.yaml lists as a dependency. Its content matters, and its name does not."""

    type: Literal["files", "dataset", "model"] = "files"
    layout: str = "images"  # of a dataset: how `ganline train` reads a source directory
    size: int = 64  # of a dataset: its size under `ganline train`, unless one is given
    derived_from: tuple[str, str] | None = None  # of a dataset: the section that makes it, and from which field


@dataclass(frozen=True)
class LocalWeights:
    """The field is the path of a pretrained network. Its content matters, and its name does not."""


@dataclass(frozen=True)
class Monitoring:
    """The field has no effect on the trained weights."""


@dataclass(frozen=True)
class Resumable:
    """The field is a length. Where `condition(config)` holds, a longer run extends a shorter one."""

    condition: Callable[[Any], bool] = lambda _: True


class WeightsRef(NamedTuple):
    """A pretrained network that a run needs."""

    name: str
    path: Path | None = None  # a local file, in place of the download
    monitoring: bool = False  # it has no effect on the trained weights


def find_markers[Marker](config_class: type[BaseModel], marker_class: type[Marker]) -> dict[str, Marker]:
    """The markers of one class, by field name."""
    return {
        name: marker
        for name, field in config_class.model_fields.items()
        for marker in field.metadata
        if isinstance(marker, marker_class)
    }


def _check_path(value: Any) -> Any:
    if isinstance(value, Path):
        return value
    if not isinstance(value, str) or not value:
        raise ValueError(f"must be a path (write {NONE_PATH} for none)")
    if value.startswith("~"):
        raise ValueError("DVC does not expand ~, so write the path in full")
    return value


def _replace_placeholder(path: Path | None) -> Path | None:
    return None if path == NONE_PATH else path


# dvc.yaml reads these keys, so each must be written even when there is nothing to name.
InputPath = Annotated[Path, BeforeValidator(_check_path), Input()]
OptionalInputPath = Annotated[Path | None, BeforeValidator(_check_path), AfterValidator(_replace_placeholder), Input()]
DatasetPath = Annotated[InputPath, Input("dataset")]
ModelPath = Annotated[InputPath, Input("model")]
OptionalModelPath = Annotated[OptionalInputPath, Input("model")]

Seed = Annotated[int, Field(ge=0, lt=2**32, description="Seed of every random number generator.")]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16"],
    Field(description="Precision of the convolutions. `auto` is bfloat16 where the device supports it."),
]
