"""The distance of translated images from their target, beside that of the unchanged inputs."""

from typing import Any

import numpy as np

from ganline.io.dataset import Dataset
from ganline.metrics.config import MetricProtocol
from ganline.metrics.definitions import MetricDefinition
from ganline.metrics.distances import compute_unchanged_metrics
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.metrics.features import FeatureExtractor
from ganline.metrics.mmd import compute_mmd

DINOV2 = "dinov2-small"
DINOV2_DEFINITIONS = {
    "dinov2_kid": MetricDefinition(
        "DINOv2 distance", "KID's formula on DINOv2-small features, to the target's real images. Lower is better."
    ),
    "dinov2_kid_unchanged": MetricDefinition(
        "DINOv2 distance, unchanged", "That distance for the inputs themselves: the value that a model has to beat."
    ),
}
type Features = dict[str, np.ndarray]  # by network


def create_extractors(config: EvaluateConfig) -> dict[str, FeatureExtractor]:
    """By network. The first is `config.network`."""
    extractors: dict[str, FeatureExtractor] = {config.network: FeatureExtractor(config)}
    if config.dinov2 and config.network != DINOV2:
        extractors[DINOV2] = FeatureExtractor(MetricProtocol(network="dinov2-small", weights=config.dinov2_weights))
    return extractors


def extract_row_features(extractors: dict[str, FeatureExtractor], dataset: Dataset, indices: list[int]) -> Features:
    return {network: extractor.extract_dataset_features(dataset, indices) for network, extractor in extractors.items()}


def compute_distances(
    extractors: dict[str, FeatureExtractor],
    features: Features,
    input_features: Features,
    target: Dataset,
    target_indices: list[int],
) -> dict[str, Any]:
    """Every metric of the first extractor, and DINOv2's distance. `features` are those of the results."""
    metrics: dict[str, Any] = {}
    for network, extractor in extractors.items():
        reference, unchanged = extractor.extract_dataset_features(target, target_indices), input_features[network]
        if not metrics:
            metrics |= extractor.compute_metrics(reference, features[network], target.compute_digest())
            metrics |= compute_unchanged_metrics(reference, unchanged)
        if network == DINOV2:
            metrics["dinov2_kid"] = compute_mmd(reference, features[network])[0]
            metrics["dinov2_kid_unchanged"] = compute_mmd(reference, unchanged)[0]
    return metrics
