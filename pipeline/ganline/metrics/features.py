"""From streams of images to features, and from features to metrics that record how they were measured."""

import contextlib
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ganline.backend.interface import Tensor, compile_function, framework, map_concurrently
from ganline.config.errors import UserError
from ganline.io.code import compute_code_digest
from ganline.io.dataset import Dataset
from ganline.io.files import compute_sha256, get_cache_directory, write_file_atomically
from ganline.io.resampling import get_resize_matrix
from ganline.metrics.config import MetricProtocol
from ganline.metrics.distances import compute_fid, compute_inception_score, compute_precision_recall
from ganline.metrics.mmd import compute_mmd
from ganline.nn.pretrained import dinov2, inception
from ganline.nn.pretrained.weights import SOURCES, Weights

STABLE_FID_SAMPLE_COUNT = 10_000
PUBLISHED_SAMPLE_COUNT = 50_000
PUBLISHED_NETWORK = "inception-2015"


@functools.lru_cache(maxsize=64)
def _get_legacy_matrix(input_size: int, output_size: int) -> np.ndarray:
    """Return TensorFlow 1's bilinear resize along one axis: no half-pixel centres and no antialiasing."""
    positions = np.minimum(np.arange(output_size) * input_size / output_size, input_size - 1)
    return (1 - np.abs(positions[:, None] - np.arange(input_size))).clip(0).astype(np.float32)


def preprocess_image(image: np.ndarray, protocol: MetricProtocol) -> np.ndarray:
    """Convert a uint8 image of any shape to the network's RGB input in -1..1, with no intermediate rounding."""
    size, midpoint = (dinov2.IMAGE_SIZE, 127.5) if protocol.network == "dinov2-small" else (inception.IMAGE_SIZE, 128)
    get_matrix = _get_legacy_matrix if protocol.resize == "legacy" else get_resize_matrix
    height, width, _ = image.shape
    planes = get_matrix(height, size) @ image.transpose(2, 0, 1).astype(np.float32) @ get_matrix(width, size).T
    return np.broadcast_to((planes.clip(0, 255).transpose(1, 2, 0) - midpoint) / midpoint, (size, size, 3))


@functools.lru_cache(maxsize=1)
def _compile_network(name: str, path: Path, sha256: str) -> Callable[[np.ndarray], Tensor]:
    """Compile once for the last and the best weights of a run. `sha256` is only part of the cache key."""
    network_class = dinov2.DINOv2 if name == "dinov2-small" else inception.Inception
    network = network_class(Weights(name, path), dtype="float32")
    return compile_function(network, [network])


class FeatureExtractor:
    """The feature network of a protocol. It computes in float32 on every device."""

    def __init__(self, protocol: MetricProtocol) -> None:
        self.protocol = protocol
        self.weights = Weights(protocol.network, protocol.weights)
        self.weights_sha256 = compute_sha256(self.weights.path)
        self.batch_size = (4 if framework.device == "cpu" else 128) * framework.count
        self._network = _compile_network(protocol.network, self.weights.path, self.weights_sha256)

    def _extract_batch(self, images: tuple[np.ndarray, ...]) -> np.ndarray:
        """A partial batch is padded, to compile only once."""
        inputs = [preprocess_image(image, self.protocol) for image in images]
        batch = np.stack(inputs + inputs[-1:] * (self.batch_size - len(inputs)))
        return np.asarray(self._network(batch))[: len(inputs)]

    def extract_features(self, images: Iterable[np.ndarray], description: str) -> np.ndarray:
        """Return (n, feature_dim) features, with a few batches of images in memory at a time.

        Args:
            images: uint8 images, of any sizes.
            description: The source of the images, for the progress bar and error messages.
        """
        progress = tqdm(images, description, unit="img", disable=None)
        parts = list(map_concurrently(self._extract_batch, itertools.batched(progress, self.batch_size, strict=False)))
        if (count := sum(map(len, parts))) < 2:
            raise UserError(f"Metrics need at least two images on each side, and {description} has {count}.")
        return np.concatenate(parts)

    def extract_cached_features(self, images: Iterable[np.ndarray], description: str, key: Any) -> np.ndarray:
        """Like `extract_features`, cached on disk. The `repr` of `key` must identify the content of `images`."""
        identity = [self.protocol.network, self.protocol.resize, self.weights_sha256]
        digest = hashlib.sha256(repr([identity, compute_code_digest(__name__), key]).encode()).hexdigest()
        path = get_cache_directory() / "features" / f"{digest}.npy"
        with contextlib.suppress(OSError, ValueError, EOFError):
            return np.load(path)
        features = self.extract_features(images, description)
        with write_file_atomically(path) as temp_path:
            np.save(temp_path, features)
        return features

    def extract_dataset_features(self, dataset: Dataset, indices: list[int]) -> np.ndarray:
        """Return the cached features of these rows, in the dataset's order."""
        images = (image for _, image in dataset.decode_rows(indices))
        return self.extract_cached_features(images, str(dataset.directory), [dataset.compute_digest(), indices])

    def _compute_classifier_metrics(self, features: np.ndarray) -> dict[str, float]:
        if self.protocol.network == "dinov2-small":  # it has no classifier head
            return {}
        # Published Inception Scores omit the bias of the 2015 network.
        bias = 0.0 if self.protocol.network == PUBLISHED_NETWORK else self.weights["fc.bias"]
        return {"inception_score": compute_inception_score(features, self.weights["fc.weight"].T, bias)}

    def compute_metrics(
        self, reference: np.ndarray, generated: np.ndarray, reference_digest: str, is_whole_reference: bool = False
    ) -> dict[str, Any]:
        """Return the metrics and their protocol. The primary metric is first: FID for large sets, otherwise KID.

        Args:
            reference: Features of the real images.
            generated: Features of the images to evaluate.
            reference_digest: The SHA-256 of the source of `reference`.
            is_whole_reference: Whether `reference` covers every image of its source.
        """
        is_fid_stable = min(len(reference), len(generated)) >= STABLE_FID_SAMPLE_COUNT
        kid = dict(zip(("kid", "kid_error"), compute_mmd(reference, generated), strict=True))
        fid = {"fid": compute_fid(reference, generated)}
        precision, recall = compute_precision_recall(reference, generated)
        return (fid | kid if is_fid_stable else kid | fid) | {
            "precision": precision,
            "recall": recall,
            **self._compute_classifier_metrics(generated),
            "go_by": "fid" if is_fid_stable else "kid",
            "network": self.protocol.network,
            "resize": self.protocol.resize,
            "weights_sha256": self.weights_sha256,
            "dtype": "float32",
            "samples": len(generated),
            "reference_samples": len(reference),
            "reference_sha256": reference_digest,
            "comparable_with_published": is_whole_reference
            and len(generated) == PUBLISHED_SAMPLE_COUNT
            and (self.protocol.network, self.protocol.resize) == (PUBLISHED_NETWORK, "legacy")
            and self.weights_sha256 == SOURCES[PUBLISHED_NETWORK].pin,
        }
