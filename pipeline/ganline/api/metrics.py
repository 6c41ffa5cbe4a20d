"""Comparing two sets of images."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ganline.backend.startup import start_backend
from ganline.config.params import validate_config
from ganline.config.runtime import RuntimeConfig
from ganline.io.arrays import ImagesLike, coerce_path, is_path, iterate_images
from ganline.io.inputs import compute_content_digest, require_existing_paths
from ganline.metrics.config import MetricProtocol
from ganline.nn.pretrained.weights import resolve_weights_file


def compute_metrics(
    reference: ImagesLike, generated: ImagesLike, *, runtime: RuntimeConfig | None = None, **settings: Any
) -> dict[str, Any]:
    """FID, KID, precision, recall and the Inception Score, with the keys that `ganline fid` prints.

    Args:
        reference: The real images. The features of a path are cached.
        generated: The images to evaluate. An iterator is consumed one batch at a time.
        runtime: Default: the running backend, or the configured one.
        **settings: `network`, `resize` and `weights`, as in the `evaluate` section of params.yaml.
    """
    protocol = validate_config(MetricProtocol, settings)
    inputs = {"reference": reference, "generated": generated}
    paths = {name: coerce_path(value, name) for name, value in inputs.items() if is_path(value)}
    require_existing_paths(list(paths.values()))
    resolve_weights_file(protocol.network, protocol.weights)
    if runtime:
        start_backend(runtime)
    from ganline.metrics.features import FeatureExtractor

    extractor, images, hasher = (FeatureExtractor(protocol), iterate_images(reference, "reference"), hashlib.sha256())

    def hash_images() -> Iterator[np.ndarray]:
        for image in images:
            hasher.update(repr(image.shape).encode() + image.tobytes())
            yield image

    if path := paths.get("reference"):
        digest = compute_content_digest(path)
        reference_features = extractor.extract_cached_features(images, str(path), digest)
    else:
        reference_features = extractor.extract_features(hash_images(), "`reference`")
        digest = hasher.hexdigest()
    features = extractor.extract_features(
        iterate_images(generated, "generated"), str(paths.get("generated", "`generated`"))
    )
    return extractor.compute_metrics(reference_features, features, digest, is_whole_reference=True)
