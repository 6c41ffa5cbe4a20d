"""Loading stored models and datasets."""

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ganline.config.errors import UserError
from ganline.io.arrays import PathLike, coerce_integer, coerce_path
from ganline.io.dataset import Dataset
from ganline.models.registry import Capability, read_model_spec


@dataclass(frozen=True, eq=False)
class LoadedDataset:
    ids: list[str] = field(repr=False)
    images: np.ndarray = field(repr=False)  # uint8 of (n, size, size, channels)
    labels: np.ndarray = field(repr=False)  # (n,): an index into `classes`, or −1
    classes: list[str]


def load_model(directory: PathLike, **options: Any) -> Any:
    """Load a model of any kind, as the class that the registry names for it.

    Args:
        directory: A model directory.
        **options: Arguments of that class, such as CartoonGAN's `precision`.
    """
    path = coerce_path(directory, "directory")
    return pkgutil.resolve_name(read_model_spec(path).model)(path, **options)


def list_models(directories: Iterable[PathLike] | None = None) -> dict[Path, tuple[Capability, ...]]:
    """The capabilities of each model, by its directory. No framework is loaded.

    Args:
        directories: Model directories. Default: those of the project in the working directory, with `best`.
    """
    if directories is None:
        cards = [*Path("models").glob("*/[!.]*/card.json"), *Path("models").glob("*/[!.]*/best/card.json")]
        directories = sorted(card.parent for card in cards)
    paths = [coerce_path(directory, "directories") for directory in directories]
    return {path: read_model_spec(path).capabilities for path in paths}


def load_dataset(
    directory: PathLike, split: Literal["train", "validation", "test"] | None = None, limit: int | None = None
) -> LoadedDataset:
    """Decode a dataset into memory.

    Args:
        directory: A dataset, as `ganline dataset` or the `crop` stage writes it.
        split: Default: all splits.
        limit: The maximum number of images, sampled the same way on every call. Default: all.
    """
    if split not in (None, "train", "validation", "test"):
        raise UserError(f"`split` must be train, validation, test or None, not {split!r}.")
    dataset = Dataset(coerce_path(directory, "directory"))
    decoded = dataset.read(split, None if limit is None else coerce_integer(limit, "limit", 1))
    return LoadedDataset(decoded.ids, np.array(decoded.pixels), decoded.labels, dataset.classes)
