"""The evaluator of every model that stylizes: whole held-out photos against the style's images."""

import math
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ganline.backend.interface import Tensor, compile_function, map_in_batches
from ganline.io.dataset import Dataset
from ganline.io.images import convert_channels
from ganline.metrics.definitions import MetricDefinition
from ganline.metrics.evaluation import Comparison, Evaluation, select_held_out_split
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.metrics.features import FeatureExtractor
from ganline.metrics.figures import Figure
from ganline.models.translation.config import FIGURE_IMAGE_COUNT
from ganline.models.translation.distances import (
    DINOV2_DEFINITIONS,
    compute_distances,
    create_extractors,
    extract_row_features,
)
from ganline.models.translation.inference import Stylizer
from ganline.nn.functional import normalize_images
from ganline.nn.similarity import compute_ms_ssim

CHUNK_SIZE = 256  # results in memory at a time
MIN_HELD_OUT_CARTOONS = 32
MAX_FLICKER_IMAGES = 32
SSIM_SIZE = 64
CHROMA_THRESHOLD = 60  # levels
RGB_TO_CHROMA = np.array([[-0.168736, 0.5], [-0.331264, -0.418688], [0.5, -0.081312]], np.float32)  # Cb, Cr
DEFINITIONS = {
    **DINOV2_DEFINITIONS,
    "content_kept": MetricDefinition(
        "Content kept", "MS-SSIM between each photo and its result; 1 means unchanged.", ".2f"
    ),
    "ssim": MetricDefinition(
        "SSIM", "SSIM between each photo and its result, in grey at 64²; 1 means unchanged.", ".2f"
    ),
    "flicker": MetricDefinition(
        "Flicker",
        "Mean difference, in levels of 255, between the aligned results of two crops one pixel apart. Lower is better.",
        ".2f",
    ),
    "chroma_changed": MetricDefinition(
        "Chroma changed", "Fraction of pixels whose (Cb, Cr) moves by more than 60 levels. Lower is better.", ".2%"
    ),
    "ms_per_image": MetricDefinition(
        "Time per image",
        "Milliseconds in float32 on the evaluating machine, after compilation. Lower is better.",
        ".0f",
    ),
}


def compute_chroma_changed(photos: np.ndarray, results: np.ndarray) -> np.ndarray:
    """For each pair of images, the fraction of pixels whose chroma moves by more than `CHROMA_THRESHOLD`."""
    changes = (
        (result.astype(np.float32) - photo) @ RGB_TO_CHROMA for photo, result in zip(photos, results, strict=True)
    )
    return np.array([np.mean(np.linalg.norm(change, axis=2) > CHROMA_THRESHOLD) for change in changes])


def measure_flicker_and_speed(model: Stylizer, photos: np.ndarray) -> dict[str, float]:
    """Stylize two crops of each photo, one pixel apart. The first pass compiles, so the second is timed."""
    left = np.stack(model.cartoonize(photos[:, :, :-1]))
    started = time.perf_counter()
    right = np.stack(model.cartoonize(photos[:, :, 1:]))
    return {
        "ms_per_image": 1000 * (time.perf_counter() - started) / len(photos),
        "flicker": float(np.abs(left[:, :, 1:].astype(np.int16) - right[:, :, :-1]).mean()),
    }


def _make_grey_thumbnails(images: np.ndarray) -> np.ndarray:
    size = (min(SSIM_SIZE, images.shape[1]),) * 2
    return np.stack([np.asarray(Image.fromarray(x).convert("L").resize(size, Image.Resampling.BOX)) for x in images])[
        ..., None
    ]


def _compute_similarity(first: Tensor, second: Tensor, **options: Any) -> Tensor:
    return compute_ms_ssim(normalize_images(first), normalize_images(second), **options)


def _select_reference_split(cartoons: Dataset) -> str | None:
    """The held-out split if it has enough images, and otherwise None, for the whole dataset."""
    split = select_held_out_split(cartoons)
    return split if split != "train" and len(cartoons.select_indices(split)) >= MIN_HELD_OUT_CARTOONS else None


def _measure_results(
    model: Stylizer, pixels: np.ndarray, extractors: dict[str, FeatureExtractor], figure_indices: np.ndarray
) -> dict[str, np.ndarray]:
    """Stylize each image once. Return per-image metrics, features by network, and the results for the figure."""
    compute_content = compile_function(_compute_similarity)
    compute_ssim = compile_function(lambda first, second: _compute_similarity(first, second, max_scales=1))
    parts = defaultdict[str, list[Any]](list)
    for indices in np.array_split(np.arange(len(pixels)), math.ceil(len(pixels) / CHUNK_SIZE)):
        photos = np.stack([convert_channels(photo, 3) for photo in pixels[indices]])
        results = np.stack(model.cartoonize(photos))
        parts["figure"] += list(results[np.isin(indices, figure_indices)])
        parts["content_kept"] += map_in_batches(compute_content, 4, photos, results)
        parts["ssim"] += map_in_batches(compute_ssim, 4, *map(_make_grey_thumbnails, (photos, results)))
        parts["chroma_changed"] += list(compute_chroma_changed(photos, results))
        for network, extractor in extractors.items():
            parts[network] += list(extractor.extract_features(results, str(model.model.directory)))
    return {name: np.stack(values) for name, values in parts.items()}


def evaluate_stylizer(
    model: Stylizer, photos_path: Path, cartoons_path: Path, config: EvaluateConfig, max_images: int | None = None
) -> Evaluation:
    """Evaluate a float32 model at the size of the dataset.

    Args:
        model: The model to evaluate.
        photos_path: The dataset whose held-out images are stylized.
        cartoons_path: The dataset that defines the style.
        config: The `evaluate` section.
        max_images: A further limit on the number of photos, for a slow model; at least `FIGURE_IMAGE_COUNT`.
    """
    photos, cartoons = Dataset(photos_path), Dataset(cartoons_path)
    split, reference_split = select_held_out_split(photos), _select_reference_split(cartoons)
    limit = min(config.samples, max_images or config.samples)
    indices, pixels = photos.select_indices(split, limit), photos.read(split, limit).pixels
    reference_indices = cartoons.select_indices(reference_split, config.samples)
    # A smaller sample is a subset of a larger one, so every model's figure has the same photos.
    figure_indices = np.searchsorted(indices, photos.select_indices(split, min(FIGURE_IMAGE_COUNT, limit)))

    extractors = create_extractors(config)
    measured = _measure_results(model, pixels, extractors, figure_indices)
    input_features = extract_row_features(extractors, photos, indices)
    metrics = compute_distances(extractors, measured, input_features, cartoons, reference_indices)
    metrics |= {name: float(measured[name].mean()) for name in ("content_kept", "ssim", "chroma_changed")}
    flicker_count = min(math.ceil(len(pixels) / 4), MAX_FLICKER_IMAGES)
    metrics |= measure_flicker_and_speed(model, photos.read(split, flicker_count).pixels)
    metrics |= {"input_split": split, "reference_split": reference_split or "all"}

    rows = [pixels[figure_indices], measured["figure"]]
    figure = Figure(f"Photos of the {split} split, and their results.", rows, ["Input", "Result"])
    key, title = (
        f"{photos.compute_digest()} {cartoons.compute_digest()}",
        f"{photos_path.name} in the style of {cartoons_path.name}",
    )
    return Evaluation(
        model.model.card,
        metrics,
        {"before-and-after": figure},
        {name: definition for name, definition in DEFINITIONS.items() if name in metrics},
        Comparison(key, title, *rows),
        networks=list(extractors)[1:],
    )
