"""The translations with which the report compares the models of one labelled dataset."""

from collections.abc import Callable, Sequence

import numpy as np

from ganline.io.dataset import Dataset, DecodedImages
from ganline.metrics.evaluation import ClassComparison
from ganline.metrics.figures import Figure

IMAGES_PER_CLASS = 8


def make_class_comparison(
    change_fn: Callable[[np.ndarray, str], np.ndarray],
    dataset: Dataset,
    inputs: DecodedImages,
    target_classes: Sequence[str],
    source_class: str | None,
) -> ClassComparison:
    """Translate the first `inputs` of each class, the classes taking turns. They do not depend on the model."""
    members = [np.flatnonzero(inputs.labels == label) for label in range(len(dataset.classes))]
    indices = [rows[rank] for rank in range(IMAGES_PER_CLASS) for rows in members if rank < len(rows)]
    images = inputs.pixels[indices]
    figure = Figure(
        f"The classes of {dataset.directory.name}",
        [images, *(change_fn(images, name) for name in target_classes)],
        ["Input", *target_classes],
        [dataset.classes[label] for label in inputs.labels[indices]],
    )
    return ClassComparison(dataset.compute_digest(), figure, source_class)
