"""The keys that select the two domains: two datasets, or two classes of one labelled dataset."""

from typing import ClassVar

from pydantic import Field

from ganline.config.errors import UserError
from ganline.config.inputs import DatasetInfo, Inputs
from ganline.config.params import suggest_name
from ganline.metrics.splits import MIN_IMAGE_COUNT, list_evaluable_classes, select_input_split
from ganline.models.translation.config import BaselineConfig

MIN_CROP_SIZE = 32  # below it, the discriminators' last feature map is smaller than their kernels


def _require_class_images(dataset: DatasetInfo, field: str, class_name: str, split: str) -> None:
    counts = dataset.count_images()
    if counts is not None and (count := counts.get((class_name, split), 0)) < MIN_IMAGE_COUNT:
        raise UserError(
            f"`{field}`: class {class_name!r} has too few images in the `{split}` split of {dataset.path}: {count}, "
            f"and at least {MIN_IMAGE_COUNT} are needed. Add images, or change the dataset's `holdout`."
        )


def _require_class(dataset: DatasetInfo, field: str, class_name: str) -> None:
    classes, counts = dataset.classes, dataset.count_images()
    if counts is not None:
        classes = sorted({label for label, _ in counts if label})
    # Without counts, `classes` is the dataset's key of that name, which ignores case and leading zeros.
    normalize = str if counts is not None else lambda name: name.casefold().lstrip("0")
    if classes is not None and normalize(class_name) not in map(normalize, classes):
        hint = suggest_name(class_name, classes) if classes else "It has no classes: set its `layout` to labelled."
        raise UserError(f"`{field}`: {dataset.path} has no class {class_name!r}. {hint}")
    _require_class_images(dataset, field, class_name, "train")


class TwoDomainConfig(BaselineConfig):
    source_class: str | None = Field(
        None,
        min_length=1,
        description="With `target_class`: translate this class of a labelled dataset, which `source` and `target` "
        "both name.",
    )
    target_class: str | None = Field(None, min_length=1, description="The class that `source_class` is translated to.")
    crop_size: int = Field(
        256,
        ge=MIN_CROP_SIZE,
        multiple_of=4,
        description="Side of the random training crops, at native scale. It is limited to the datasets' size.",
    )

    min_size = MIN_CROP_SIZE
    size_multiple: ClassVar[int]  # the generator's total stride

    def get_class_names(self) -> dict[str, str | None]:
        return {"source": self.source_class, "target": self.target_class}

    def get_crop_size(self, inputs: Inputs) -> int:
        size = min(self.crop_size, inputs["source"].size, inputs["target"].size)
        return size - size % self.size_multiple

    def get_channel_count(self, inputs: Inputs) -> int:
        return max(inputs["source"].channels, inputs["target"].channels)

    def validate_inputs(self, inputs: Inputs) -> None:
        super().validate_inputs(inputs)
        if (self.source_class is None) != (self.target_class is None):
            raise UserError("Set both `source_class` and `target_class`, or neither.")
        if self.source_class and self.source_class == self.target_class:
            raise UserError(f"`source_class` and `target_class` are both {self.source_class!r}. Name two classes.")
        for domain, class_name in self.get_class_names().items():
            if class_name:
                _require_class(inputs[domain], f"{domain}_class", class_name)

    def validate_evaluation(self, inputs: Inputs) -> None:
        if not self.source_class:
            super().validate_evaluation(inputs)
        elif self.source != self.target:
            raise UserError(
                f"With `source_class` and `target_class`, `source` and `target` must name one dataset, not "
                f"{self.source} and {self.target}."
            )
        elif (counts := inputs["source"].count_images()) is not None:
            _require_class_images(inputs["source"], "source_class", self.source_class, select_input_split(counts))
            list_evaluable_classes(counts, self.source)
