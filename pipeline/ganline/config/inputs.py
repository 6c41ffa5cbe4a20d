"""What validation knows about a run's inputs, whether they are on disk or an earlier stage will write them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ganline.config.errors import UserError

SplitCounts = Mapping[tuple[str, str], int]  # images by (label, split)


@dataclass(frozen=True)
class DatasetInfo:
    path: Path
    size: int
    channels: int
    classes: list[str] | None  # None if unknown until the dataset is built
    image_source: str  # equal for datasets with the same rows, such as cartoons and their smoothed copy
    count_images: Callable[[], SplitCounts | None] = lambda: None  # None if unknown; may be slow
    generator: str | None = None  # for generated images: the `identity` of their generator


@dataclass(frozen=True)
class ModelInfo:
    path: Path
    kind: str
    architecture: Mapping[str, Any]
    identity: str  # the hash of its weights, or its path if it is not trained yet
    generator: str | None = None  # for an encoder: the `identity` of its generator

    def require_kind(self, kind: str) -> None:
        if self.kind != kind:
            raise UserError(f"{self.path} is not a {kind} model. Name one, such as models/{kind}/NAME.")


# By field name. An input of `data/none`, or of plain files, is absent.
Inputs = Mapping[str, Any]


def require_same_generator(derived: DatasetInfo | ModelInfo, generator: ModelInfo) -> None:
    if derived.generator != generator.identity:
        raise UserError(f"{derived.path} is not made from {generator.path}. Give both runs the same `generator`.")
