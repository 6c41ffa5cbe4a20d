"""Held-out images, translated to each other class, against the real images of that class.

Every metric is a mean over classes. Pooled, the inputs already have the distribution of the reference, so a
generator that changes nothing would rank first.
"""

import io
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ganline.io.dataset import Dataset, DecodedImages, hash_to_fraction
from ganline.io.images import convert_channels, decode_image, resize_image
from ganline.metrics.definitions import COMMON_DEFINITIONS, MetricDefinition
from ganline.metrics.evaluation import Evaluation, count_dataset_images, select_held_out_split
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.metrics.figures import Figure
from ganline.metrics.splits import MIN_IMAGE_COUNT, is_reference_split, list_evaluable_classes
from ganline.models.translation.class_comparison import make_class_comparison
from ganline.models.translation.classifier import load_classifier
from ganline.models.translation.distances import (
    DINOV2_DEFINITIONS,
    compute_distances,
    create_extractors,
    extract_row_features,
)

FIGURE_COLUMN_COUNT = 10
JPEG_QUALITY = 75
DEFINITIONS = {
    "accuracy": MetricDefinition(
        "Class accuracy",
        "How often a classifier trained on real images predicts the requested class. Higher is better.",
        ".0%",
    ),
    "accuracy_degraded": MetricDefinition(
        "Class accuracy, degraded",
        "The same after a 2× downscale and JPEG, which remove patterns that only a classifier sees.",
        ".0%",
    ),
    "accuracy_on_real": MetricDefinition(
        "Accuracy on real images", "That classifier's accuracy on the real inputs, as a mean over classes.", ".0%"
    ),
    **DINOV2_DEFINITIONS,
    "change_outside_face": MetricDefinition(
        "Change outside the face",
        "Mean change, in levels of 255, outside the image's inscribed circle. Lower is better.",
        ".2f",
    ),
}
type ChangeFn = Callable[[np.ndarray, str], np.ndarray]


def degrade_image(image: np.ndarray) -> np.ndarray:
    """Downscale by 2, compress as JPEG, and restore the size."""
    size, buffer = len(image), io.BytesIO()
    Image.fromarray(resize_image(image, size // 2, size // 2).squeeze()).save(buffer, "JPEG", quality=JPEG_QUALITY)
    return convert_channels(resize_image(decode_image(buffer.getvalue()), size, size), image.shape[2])


def _measure_outside_change(inputs: np.ndarray, results: np.ndarray) -> float:
    is_outside = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, inputs.shape[1])] * 2)) > 1
    return float(np.abs(results[:, is_outside].astype(np.int16) - inputs[:, is_outside]).mean())


def _select_reference_indices(dataset: Dataset, class_name: str, input_split: str, limit: int) -> list[int]:
    splits, ids = dataset.read_column("split"), dataset.read_column("id")
    indices = [
        index for index in dataset.select_indices(label=class_name) if is_reference_split(splits[index], input_split)
    ]
    return sorted(sorted(indices, key=lambda index: hash_to_fraction(f"sample {ids[index]}"))[:limit])


def _average_over_classes(by_class: dict[str, dict[str, Any]]) -> dict[str, Any]:
    rows = list(by_class.values())
    keys = [key for key in COMMON_DEFINITIONS | DEFINITIONS if key in rows[0]]
    return (
        min(rows, key=lambda row: row["go_by"] == "fid")  # FID is primary only if it is for every class
        | {key: float(np.mean([row[key] for row in rows])) for key in keys}
        | {key: sum(row[key] for row in rows) for key in ("samples", "reference_samples")}
        | {
            "kid_error": math.hypot(*(row["kid_error"] for row in rows)) / len(rows),
            "by_class": {name: {key: row[key] for key in (*keys, "kid_error")} for name, row in by_class.items()},
        }
    )


def _make_figure(
    change_fn: ChangeFn, inputs: DecodedImages, indices: np.ndarray, classes: Sequence[str], targets: Sequence[str]
) -> Figure:
    """Take the inputs at `indices` from each class in turn, so that every class is shown."""
    labels = inputs.labels[indices]
    ranks = np.empty(len(indices), int)
    for label in np.unique(labels):
        ranks[labels == label] = np.arange(np.sum(labels == label))
    indices = indices[np.lexsort((labels, ranks))[:FIGURE_COLUMN_COUNT]]
    images = inputs.pixels[indices]
    return Figure(
        "The first evaluated images of each class, under their own class, and their translations.",
        [images, *(change_fn(images, name) for name in targets)],
        ["Input", *(f"To {name}" for name in targets)],
        [classes[label] if label >= 0 else "" for label in inputs.labels[indices]],
    )


def evaluate_expressions(
    change_fn: ChangeFn,
    dataset_path: Path,
    target_classes: Sequence[str],
    config: EvaluateConfig,
    source_class: str | None = None,
) -> Evaluation:
    """Evaluate a model that changes an image's class. The result's `card` is empty.

    Args:
        change_fn: From a uint8 batch of the dataset's images and a class name, to their translations.
        dataset_path: A labelled dataset.
        target_classes: The classes to translate to.
        config: The `evaluate` section.
        source_class: The class of the inputs. With None, they are of every class but the target.
    """
    dataset = Dataset(dataset_path)
    evaluable_classes = list_evaluable_classes(count_dataset_images(dataset), dataset_path)
    class_names = [name for name in target_classes if name in evaluable_classes]
    extractors, input_split = create_extractors(config), select_held_out_split(dataset)
    inputs, input_indices = dataset.read(input_split), np.array(dataset.select_indices(input_split))
    is_source = inputs.labels == (dataset.classes.index(source_class) if source_class else inputs.labels)
    classify = load_classifier(dataset, config.classifier_kimg)
    class_sample_count = max(config.samples // len(evaluable_classes), MIN_IMAGE_COUNT)

    labels = {name: dataset.classes.index(name) for name in class_names}
    class_sources = {
        name: np.random.default_rng(label).permutation(np.flatnonzero(is_source & (inputs.labels != label)))
        for name, label in labels.items()
    }
    # The classes share most of their inputs, so those get their features once.
    measured = np.unique(np.concatenate([sources[:class_sample_count] for sources in class_sources.values()]))
    input_features = extract_row_features(extractors, dataset, input_indices[measured].tolist())

    def evaluate_class(name: str) -> dict[str, Any]:
        label, sources = labels[name], class_sources[name]
        # The classifier is much cheaper than the feature networks, so it gets more images.
        faces = inputs.pixels[sources[: config.samples]]
        results = change_fn(faces, name)
        features = {
            network: extractor.extract_features(results[:class_sample_count], f"the translations to {name}")
            for network, extractor in extractors.items()
        }
        reference_indices = _select_reference_indices(dataset, name, input_split, class_sample_count)
        is_measured = np.isin(measured, sources[:class_sample_count])
        unchanged = {network: rows[is_measured] for network, rows in input_features.items()}
        return compute_distances(extractors, features, unchanged, dataset, reference_indices) | {
            "accuracy": float(np.mean(classify(results) == label)),
            "accuracy_degraded": float(np.mean(classify(np.stack([degrade_image(x) for x in results])) == label)),
            "change_outside_face": _measure_outside_change(faces, results),
        }

    predictions = classify(inputs.pixels)
    real_accuracies = [np.mean(predictions[inputs.labels == label] == label) for label in np.unique(inputs.labels)]
    metrics = _average_over_classes({name: evaluate_class(name) for name in class_names}) | {
        "accuracy_on_real": float(np.mean(real_accuracies)),
        "input_split": input_split,
    }
    omitted = ", ".join(name for name in target_classes if name not in class_names)
    warnings = [f"The metrics omit these classes, which have too few images: {omitted}."] if omitted else []
    figure = _make_figure(change_fn, inputs, np.flatnonzero(is_source), dataset.classes, target_classes)
    return Evaluation(
        {},
        metrics,
        {"expressions": figure},
        DEFINITIONS,
        warnings=warnings,
        networks=list(extractors)[1:],
        class_comparison=make_class_comparison(change_fn, dataset, inputs, target_classes, source_class),
    )
