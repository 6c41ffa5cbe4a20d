"""Which images a model is evaluated on. Validation and the evaluators share these rules."""

from collections import Counter

from ganline.config.errors import UserError
from ganline.config.inputs import DatasetInfo, SplitCounts

MIN_IMAGE_COUNT = 2  # on each side of a metric


def select_input_split(counts: SplitCounts) -> str:
    """Return `test` or else `validation` if it has enough images, and otherwise `train`."""
    totals = Counter[str]()
    for (_, split), count in counts.items():
        totals[split] += count
    return next((split for split in ("test", "validation") if totals[split] >= MIN_IMAGE_COUNT), "train")


def is_reference_split(split: str, input_split: str) -> bool:
    """Held-out inputs are excluded from the reference of their own dataset."""
    return split == "train" or split != input_split


def list_evaluable_classes(counts: SplitCounts, path: object) -> list[str]:
    """Return the classes with enough reference images, and enough inputs of other classes to translate.

    Raises:
        UserError: The dataset at `path` has fewer than two such classes.
    """
    input_split, input_counts, reference_counts = select_input_split(counts), Counter[str](), Counter[str]()
    for (label, split), count in counts.items():
        input_counts[label] += count * (split == input_split)
        reference_counts[label] += count * is_reference_split(split, input_split)
    classes = [
        label
        for label, count in sorted(reference_counts.items())
        if label and min(count, input_counts.total() - input_counts[label]) >= MIN_IMAGE_COUNT
    ]
    if len(classes) < 2:
        found = ", ".join(f"{label}: {count}" for label, count in sorted(input_counts.items()))
        raise UserError(
            f"{path} has too few images to evaluate (`{input_split}` split: {found}). At least two classes each "
            f"need {MIN_IMAGE_COUNT} training images, and {MIN_IMAGE_COUNT} `{input_split}` images of other "
            "classes. Add images, or change the dataset's `holdout`."
        )
    return classes


def require_evaluation_images(dataset: DatasetInfo, is_input: bool = False) -> None:
    """Raise `UserError` if the dataset, or with `is_input` its input split, is known to be too small."""
    if (counts := dataset.count_images()) is not None:
        input_split = select_input_split(counts)
        total = sum(count for (_, split), count in counts.items() if not is_input or split == input_split)
        if total < MIN_IMAGE_COUNT:
            raise UserError(
                f"{dataset.path} has too few images to evaluate: {total}, and at least {MIN_IMAGE_COUNT} are "
                "needed. Add images."
            )
