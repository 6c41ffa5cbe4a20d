"""A metric cheap enough to compute during training: KID's formula on ResNet-18 features of small images."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from ganline.backend.interface import compile_function, map_in_batches
from ganline.metrics.mmd import compute_mmd
from ganline.nn.functional import normalize_images, resize_images
from ganline.nn.pretrained.resnet import ResNet
from ganline.nn.pretrained.weights import Weights


class ProxyKID:
    """Ranks the snapshots of one run. Its values are not comparable with KID, or across runs."""

    def __init__(self, sample_count: int, weights: Path | None) -> None:
        self.sample_count = sample_count
        network = ResNet("resnet18")
        network.load(Weights("resnet18", weights))
        self._network = compile_function(
            lambda pixels: network(resize_images(normalize_images(pixels), min(max(pixels.shape[1], 64), 128))),
            [network],
        )

    def subsample_rows(self, rows: np.ndarray, divisor: int = 1) -> np.ndarray:
        """Return a fixed random subset of `sample_count // divisor` rows, and at least two."""
        count = max(min(self.sample_count // divisor, len(rows)), 2)
        return rows[np.resize(np.random.default_rng(0).permutation(len(rows)), count)]

    def _extract_features(self, pixels: np.ndarray) -> np.ndarray:
        pooled = np.stack(list(map_in_batches(self._network, 16, pixels)))
        # Normalized and compressed: under the cubic kernel, a few high-contrast images would dominate.
        return np.sqrt(pooled / (pooled.mean(axis=1, keepdims=True) + 1e-8))

    def make_distance_fn(self, reference: np.ndarray) -> Callable[[Iterable[np.ndarray]], float]:
        """Return a function from uint8 images to their distance from the `reference` images."""
        reference_features = self._extract_features(reference)
        return lambda images: compute_mmd(reference_features, self._extract_features(np.stack(list(images))))[0]
