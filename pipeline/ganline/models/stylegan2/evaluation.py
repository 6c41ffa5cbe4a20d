"""Generated images against the dataset: the EMA generator, no truncation, random noise."""

from pathlib import Path
from typing import Any

import numpy as np

from ganline.io.dataset import Dataset
from ganline.metrics.definitions import MetricDefinition
from ganline.metrics.evaluation import Evaluation, select_held_out_split
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.metrics.features import PUBLISHED_SAMPLE_COUNT, FeatureExtractor
from ganline.metrics.figures import Figure, split_image_grid
from ganline.metrics.neighbors import find_nearest_images
from ganline.metrics.splits import MIN_IMAGE_COUNT
from ganline.models.stylegan2.config import StyleGAN2Config
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.models.stylegan2.mixing import make_mixing_grid
from ganline.models.stylegan2.path_length import compute_path_length
from ganline.models.translation.classifier import load_classifier

NEIGHBOR_COUNT = 3
MAX_FIGURE_CLASSES = 20
CLASSIFIER_CHUNK_SIZE = 512
CLASS_METRICS = ("kid", "kid_error", "precision", "recall")
DEFINITIONS = {
    "path_length": MetricDefinition(
        "Perceptual path length", "LPIPS change for a small step in W, divided by the squared step. Lower is smoother."
    ),
    "accuracy": MetricDefinition(
        "Class accuracy",
        "How often a classifier trained on real images predicts the requested class. Higher is better.",
        ".0%",
    ),
    "accuracy_on_real": MetricDefinition(
        "Accuracy on real images", "That classifier's accuracy on real images, held out if possible.", ".0%"
    ),
}


def _make_figures(model: StyleGAN2, dataset: Dataset) -> dict[str, Figure]:
    size = model.generator.size
    column_count = int(np.clip(1024 // size, 3, 8))
    latents = model.latents(range(column_count * max(column_count // 2, 2)))
    images, seed_labels = list(model.draw(latents)), [f"Seed {seed}" for seed in range(len(latents))]
    row_starts, side = range(0, len(images), column_count), min(column_count, 6)
    fine_layers = slice(model.generator.num_ws // 2, None)
    mixing_grid = make_mixing_grid(model, latents[:side], latents[side : 2 * side], fine_layers)
    training_images = (image for _, image in dataset.decode_rows(dataset.select_indices("train")))
    neighbors = list(zip(*find_nearest_images(images[:column_count], training_images, NEIGHBOR_COUNT), strict=True))
    figures = {
        "samples": Figure(
            "The first seeds in order, with no truncation.",
            [images[start : start + column_count] for start in row_starts],
            [f"Seeds {start}–{start + column_count - 1}" for start in row_starts],
        ),
        "nearest": Figure(
            "Each sample above its nearest training images, by pixel distance and allowing for mirroring. "
            "A sample that matches one is a copy.",
            [images[:column_count], *neighbors],
            ["Generated", *(f"Nearest {rank + 1}" for rank in range(len(neighbors)))],
            seed_labels[:column_count],
        ),
        "mixing": Figure(
            "Style mixing: coarse styles from the row's seed, fine styles from the column's.",
            split_image_grid(mixing_grid, (size, size)),
            ["Fine source", *seed_labels[:side]],
            ["Coarse source", *seed_labels[side : 2 * side]],
        ),
    }
    if classes := model.classes[:MAX_FIGURE_CLASSES]:
        rows = [list(model.select_class(name).draw(range(column_count))) for name in classes]
        figures["classes"] = Figure("The same seeds in each class.", rows, classes, seed_labels[:column_count])
    return figures


def _sample_class_latents(model: StyleGAN2, labels: np.ndarray) -> np.ndarray:
    z = np.random.default_rng(0).standard_normal((len(labels), model.generator.z_dim))
    return model.broadcast_w(model.map_latents(z, labels))


def _measure_accuracy(
    model: StyleGAN2, dataset: Dataset, latents: np.ndarray, labels: np.ndarray, kimg: float
) -> tuple[np.ndarray, float]:
    """Return whether each generated image is recognised as its class, and the accuracy on real images."""
    classify = load_classifier(dataset, kimg)
    real = dataset.read(select_held_out_split(dataset))
    chunks = np.array_split(latents, -(-len(latents) // CLASSIFIER_CHUNK_SIZE))
    predictions = np.concatenate([classify(model.generate_images(chunk, noise_seed=0)) for chunk in chunks])
    return predictions == labels, float(np.mean(classify(real.pixels) == real.labels))


def evaluate_model(model_directory: Path, config: StyleGAN2Config, evaluate_config: EvaluateConfig) -> Evaluation:
    model, dataset = StyleGAN2(model_directory), Dataset(config.dataset)
    extractor, sample_count = FeatureExtractor(evaluate_config), evaluate_config.samples
    indices = dataset.select_indices(limit=sample_count if sample_count < PUBLISHED_SAMPLE_COUNT else None)
    latents: Any = range(sample_count)
    if model.classes:  # generated in the proportions of the reference, as they were in training
        reference_names = np.array(dataset.read_column("label"))[indices]
        known = [model.classes.index(name) for name in reference_names if name]
        labels = np.resize(np.random.default_rng(0).permutation(known), sample_count)
        latents = _sample_class_latents(model, labels)
    reference, digest = extractor.extract_dataset_features(dataset, indices), dataset.compute_digest()
    generated = extractor.extract_features(model.draw(latents, noise_seed=0), str(model_directory))
    metrics = extractor.compute_metrics(reference, generated, digest, is_whole_reference=len(indices) == len(dataset))
    warnings = []
    if model.classes:
        is_recognised, real_accuracy = _measure_accuracy(
            model, dataset, latents, labels, evaluate_config.classifier_kimg
        )
        by_class = {}
        for label, name in enumerate(model.classes):
            sides = reference[reference_names == name], generated[labels == label]
            if min(map(len, sides)) >= MIN_IMAGE_COUNT:
                row = extractor.compute_metrics(*sides, digest)
                by_class[name] = {key: row[key] for key in CLASS_METRICS}
                by_class[name]["accuracy"] = float(is_recognised[labels == label].mean())
        metrics |= {"accuracy": float(is_recognised.mean()), "accuracy_on_real": real_accuracy, "by_class": by_class}
        if omitted := ", ".join(name for name in model.classes if name not in by_class):
            warnings.append(f"These classes have too few samples for metrics of their own: {omitted}.")
    if evaluate_config.path_length:
        metrics["path_length"] = compute_path_length(model, sample_count, evaluate_config.vgg_weights)
    networks = ["vgg16"] if evaluate_config.path_length else []
    return Evaluation(
        model.model.card, metrics, _make_figures(model, dataset), DEFINITIONS, warnings=warnings, networks=networks
    )
