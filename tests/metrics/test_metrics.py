import importlib.util
import itertools
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from PIL import Image

from ganline.backend.interface import compile_function
from ganline.metrics import distances, mmd
from ganline.metrics.config import MetricProtocol
from ganline.metrics.distances import compute_fid, compute_inception_score, compute_precision_recall
from ganline.metrics.features import FeatureExtractor, preprocess_image
from ganline.metrics.mmd import compute_mmd
from ganline.nn.similarity import compute_ms_ssim

tf = importlib.import_module("tensorflow")  # only after the backend interface has set it up


def make_features(count, width, shift, seed):
    rng = np.random.default_rng(seed)
    return (rng.standard_normal((count, width)) @ rng.random((width, width)) / 4 + shift).astype(np.float32)


@pytest.mark.parametrize("counts", [(300, 200), (10, 300), (9, 12)])
def test_fid_matches_the_definition_even_with_fewer_images_than_features(counts):
    first, second = make_features(counts[0], 16, 0, 1), make_features(counts[1], 16, 0.3, 2)
    a, b = np.cov(first.T), np.cov(second.T)
    root_trace = np.sqrt(scipy.linalg.eigvals(a @ b).real.clip(0)).sum()
    expected = np.square(first.mean(0) - second.mean(0)).sum() + np.trace(a + b) - 2 * root_trace
    assert compute_fid(first, second) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("count", [2, 10, 100])
def test_identical_sets_have_fid_zero(count):
    assert compute_fid(make_features(count, 16, 0, 1), make_features(count, 16, 0, 1)) == 0


def test_kid_is_the_unbiased_estimate():
    first, second = make_features(7, 5, 0, 1), make_features(9, 5, 1, 2)

    def compute_mean_kernel(pairs):
        return np.mean([(x @ y / 5 + 1) ** 3 for x, y in pairs])

    within = sum(compute_mean_kernel(itertools.permutations(side, 2)) for side in (first, second))
    assert compute_mmd(first, second)[0] == pytest.approx(
        within - 2 * compute_mean_kernel(itertools.product(first, second)), rel=1e-5
    )


def test_blocks_estimate_the_same_kid(monkeypatch):
    first, second = make_features(400, 8, 0, 1), make_features(80, 8, 1, 2)
    exact, error = compute_mmd(first, second)
    monkeypatch.setattr(mmd, "BLOCK_SIZE", 100)
    assert compute_mmd(first, second)[0] == pytest.approx(exact, abs=error / 2)


def test_kid_error_matches_the_std_over_independent_samples():
    rng = np.random.default_rng(0)
    values, errors = np.transpose(
        [compute_mmd(rng.normal(0, 1, (150, 8)), rng.normal(0.5, 1, (100, 8))) for _ in range(200)]
    )
    assert errors.mean() == pytest.approx(values.std(), rel=0.15)


@pytest.fixture
def tensorflow_gan(monkeypatch):
    """Its metrics module alone. The package as a whole needs the estimators that TensorFlow has dropped."""
    directory = Path(importlib.util.find_spec("tensorflow_gan").origin).parent
    for name in ("", "python", "python.eval"):
        package = types.ModuleType(f"tensorflow_gan.{name}".rstrip("."))
        package.__path__ = [str(directory.joinpath(*name.split(".")))]
        monkeypatch.setitem(sys.modules, package.__name__, package)
    return importlib.import_module("tensorflow_gan.python.eval.classifier_metrics")


def test_metrics_match_tensorflow_gan(tensorflow_gan):
    real, generated, kernel = (
        make_features(300, 16, 0, 1),
        make_features(200, 16, 0.3, 2),
        make_features(16, 10, 0, 3),
    )
    real, generated = real.astype(np.float64), generated.astype(np.float64)
    expected = [
        tensorflow_gan.frechet_classifier_distance_from_activations(real, generated),
        tensorflow_gan.kernel_classifier_distance_from_activations(tf.constant(real), tf.constant(generated)),
        tensorflow_gan.classifier_score_from_logits(generated @ kernel + 0.5),
    ]
    actual = [
        compute_fid(real, generated),
        compute_mmd(real, generated)[0],
        compute_inception_score(generated, kernel, 0.5),
    ]
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_precision_and_recall_match_brute_force(monkeypatch):
    real, generated = make_features(90, 4, 0, 1), make_features(70, 4, 0.4, 2)

    def compute_coverage(points, centers):
        radii = [sorted(np.linalg.norm(center - centers, axis=1))[3] for center in centers]
        return np.mean([(np.linalg.norm(point - centers, axis=1) <= radii).any() for point in points])

    monkeypatch.setattr(distances, "CHUNK_SIZE", 0)  # a row at a time
    assert compute_precision_recall(real, generated) == (
        compute_coverage(generated, real),
        compute_coverage(real, generated),
    )
    assert 0 < min(compute_precision_recall(real, generated)) < 1


def test_ms_ssim_matches_tensorflows():
    rng = np.random.default_rng(0)
    first = rng.uniform(-0.7, 0.7, (2, 22, 22, 3)).repeat(8, 1).repeat(8, 2).astype(np.float32)
    second = first + rng.uniform(-0.3, 0.3, first.shape).astype(np.float32)
    expected = tf.image.ssim_multiscale(first + 1, second + 1, max_val=2)
    np.testing.assert_allclose(compile_function(compute_ms_ssim)(first, second), expected, atol=1e-4)


def test_the_clean_resize_is_bicubic_in_floats():
    grey = np.random.default_rng(0).integers(0, 256, (500, 40, 1), np.uint8)
    expected = np.asarray(Image.fromarray(grey[..., 0].astype(np.float32)).resize((299, 299), Image.BICUBIC))
    np.testing.assert_allclose(
        preprocess_image(grey, MetricProtocol(resize="clean"))[..., 2], (expected.clip(0, 255) - 128) / 128, atol=1e-4
    )


def test_the_legacy_resize_starts_at_the_corner_and_holds_the_last_pixel():
    ramp = np.tile(np.uint8([0, 100, 200])[None, :, None], (2, 1, 3))
    expected = np.minimum(np.arange(299) * 3 / 299, 2) * 100
    np.testing.assert_allclose(preprocess_image(ramp, MetricProtocol())[150, :, 0] * 128 + 128, expected, atol=1e-3)


def test_each_image_keeps_its_own_features_in_full_and_padded_batches():
    extractor = FeatureExtractor(MetricProtocol(network="inception-torchvision"))
    images = np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8)
    order = np.arange(extractor.batch_size + 2) % 3
    remainder, full = (
        extractor.extract_features(images, "remainder"),
        extractor.extract_features(images[order], "full"),
    )
    np.testing.assert_allclose(full, remainder[order], atol=1e-4)
    assert np.abs(remainder[0] - remainder[1]).max() > 0.1
