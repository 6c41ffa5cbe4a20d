"""The evaluators' values, with a feature network and models whose results are known."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy

from ganline.backend.interface import ops
from ganline.io.dataset import Row, write_dataset
from ganline.io.files import compute_sha256
from ganline.io.images import encode_png
from ganline.io.model_store import open_model, save_model
from ganline.metrics import features
from ganline.metrics.diagnostics import list_metric_warnings
from ganline.metrics.distances import compute_fid
from ganline.metrics.evaluation import Evaluation, evaluate_snapshots, load_evaluation, save_evaluation
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.metrics.mmd import compute_mmd
from ganline.metrics.neighbors import find_nearest_images
from ganline.models.stargan import evaluation as stargan_evaluation
from ganline.models.stylegan2 import evaluation as stylegan2_evaluation
from ganline.models.stylegan2 import path_length
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.models.translation import classifier
from ganline.models.translation.expression_evaluation import degrade_image

CLASS_COLORS = {"blue": (40, 40, 200), "green": (40, 200, 40), "red": (200, 40, 40)}


@pytest.fixture(autouse=True)
def evaluate_config(tmp_path, monkeypatch):
    """An `evaluate` section whose features are the mean color of each image."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GANLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(features, "_compile_network", lambda *_: lambda batch: batch.mean((1, 2), np.float64))
    head = {"fc.weight": np.eye(3, dtype=np.float32), "fc.bias": np.zeros(3, np.float32)}
    safetensors.numpy.save_file(head, tmp_path / "network.safetensors")
    return EvaluateConfig(
        weights=tmp_path / "network.safetensors", samples=36, classifier_kimg=2, path_length=False, dinov2=False
    )


def compute_mean_colors(images):
    return (np.mean(list(images), axis=(1, 2)) - 128) / 128


@pytest.fixture(scope="module")
def color_dataset(tmp_path_factory):
    """Each class has 12 train and 6 validation images of about one color."""
    rng, rows = np.random.default_rng(0), []
    for label, color in CLASS_COLORS.items():
        for index in range(18):
            pixels = np.full((16, 16, 3), color + rng.integers(-20, 21, 3), np.uint8)
            rows.append(Row(f"{label}{index}", encode_png(pixels), label, "train" if index < 12 else "validation"))
    return write_dataset(tmp_path_factory.mktemp("colors") / "set", rows, size=16, channels=3, provenance={})


def evaluate_translator(translate, dataset, evaluate_config, monkeypatch):
    model = SimpleNamespace(classes=dataset.classes, express=translate, model=SimpleNamespace(card={}))
    monkeypatch.setattr(stargan_evaluation, "StarGAN", lambda _: model)
    return stargan_evaluation.evaluate_model("model", SimpleNamespace(dataset=dataset.directory), evaluate_config)


def test_an_identity_stargan_fails(color_dataset, evaluate_config, monkeypatch):
    metrics = evaluate_translator(lambda images, _: images, color_dataset, evaluate_config, monkeypatch).metrics
    train, validation = color_dataset.read("train"), color_dataset.read("validation")
    pairs = [
        (
            compute_mean_colors(train.pixels[train.labels == label]),
            compute_mean_colors(validation.pixels[validation.labels != label]),
        )
        for label in range(3)
    ]
    assert metrics["kid"] == pytest.approx(np.mean([compute_mmd(*pair)[0] for pair in pairs]), rel=1e-4)
    assert metrics["fid"] == pytest.approx(np.mean([compute_fid(*pair) for pair in pairs]), rel=1e-4)
    assert metrics["kid"] == pytest.approx(metrics["kid_unchanged"])
    assert metrics["kid"] > 1
    assert metrics["change_outside_face"] == 0
    assert (metrics["accuracy"], metrics["accuracy_on_real"], metrics["input_split"]) == (0, 1, "validation")
    assert list_metric_warnings(metrics)[0].startswith("No better than its unchanged input")


def test_an_ideal_stargan_passes(color_dataset, evaluate_config, monkeypatch):
    def translate(images, name):
        noise = np.random.default_rng(1).integers(-20, 21, (len(images), 1, 1, 3))
        return np.broadcast_to(CLASS_COLORS[name] + noise, images.shape).astype(np.uint8)

    evaluation = evaluate_translator(translate, color_dataset, evaluate_config, monkeypatch)
    assert abs(evaluation.metrics["kid"]) < 0.02 * evaluation.metrics["kid_unchanged"]
    assert evaluation.metrics["accuracy"] == evaluation.metrics["accuracy_degraded"] == 1
    assert evaluation.metrics["change_outside_face"] > 50
    assert list_metric_warnings(evaluation.metrics) == []
    figure = evaluation.figures["expressions"]
    assert figure.row_labels == ["Input", "To blue", "To green", "To red"]
    assert figure.column_labels[:4] == ["blue", "green", "red", "blue"]


def test_degrading_removes_a_checkerboard():
    image = (np.indices((16, 16)).sum(0) % 2 * 40 + 100).astype(np.uint8)[..., None]
    assert np.abs(degrade_image(image).astype(int) - 120).max() <= 3


def test_the_classifier_is_trained_once(color_dataset, monkeypatch):
    images = color_dataset.read("validation")
    classifier.load_classifier(color_dataset, 1)
    monkeypatch.delattr(classifier, "_train_weights")
    np.testing.assert_array_equal(classifier.load_classifier(color_dataset, 1)(images.pixels), images.labels)


def test_stylegan2_metrics_and_a_copied_training_image(oracle_model, evaluate_config, tmp_path):
    model = StyleGAN2(oracle_model)
    (copied,) = model.draw(model.latents([2]))
    images = [*np.random.default_rng(0).integers(0, 256, (5, 32, 32, 3), np.uint8), copied[:, ::-1]]
    rows = [Row(str(index), encode_png(image)) for index, image in enumerate(images)]
    dataset = write_dataset(tmp_path / "set", rows, size=32, channels=3, provenance={})
    config = SimpleNamespace(dataset=dataset.directory)
    evaluation = stylegan2_evaluation.evaluate_model(oracle_model, config, evaluate_config)

    real, generated = (
        np.array([features.preprocess_image(image, evaluate_config).mean((0, 1), np.float64) for image in side])
        for side in (images, model.draw(model.latents(range(36)), noise_seed=0))
    )
    assert evaluation.metrics["kid"] == pytest.approx(compute_mmd(real, generated)[0])
    assert evaluation.metrics["fid"] == pytest.approx(compute_fid(real, generated), abs=1e-5)
    assert (evaluation.metrics["samples"], evaluation.metrics["reference_samples"]) == (36, 6)
    np.testing.assert_allclose(evaluation.figures["nearest"].rows[1][2], copied, atol=1)


def test_nearest_images_are_sorted_by_distance():
    candidates = [np.full((40, 40, 1), value, np.uint8) for value in (0, 90, 120, 120, 200, 101)]
    (nearest,) = find_nearest_images([np.full((40, 40, 3), 100, np.uint8)], iter(candidates), 3)
    assert [image[0, 0, 0] for image in nearest] == [101, 90, 120]


def test_path_length_of_a_linear_generator_is_the_trimmed_mean_squared_distance(monkeypatch):
    """With G(w) = 3w and a squared Euclidean distance, a path from a to b has length 9‖b − a‖²."""

    class LinearGenerator:
        weights = ()

        def __call__(self, w):
            return 3 * w

    w = np.random.default_rng(0).standard_normal((400, 1, 4), np.float32)
    w[0] *= 30  # an outlier, which the trimming removes
    model = SimpleNamespace(
        generator=LinearGenerator(), batch=64, sample_w=lambda count: w[:count], broadcast_w=lambda w: w
    )
    monkeypatch.setattr(path_length, "Weights", lambda *_: None)
    monkeypatch.setattr(path_length, "VGG", lambda *_: SimpleNamespace(weights=()))
    monkeypatch.setattr(
        path_length, "compute_lpips", lambda _, x, count: ops.sum(ops.square(x[:count] - x[count:]), (1, 2))
    )
    expected = np.sort(9 * np.square(w[200:] - w[:200]).sum((1, 2)))[2:-2].mean()
    assert path_length.compute_path_length(model, 200, None) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("deviation", [None, "sample_count", "truncated_reference", "resize", "network", "weights"])
def test_only_the_published_protocol_is_comparable(deviation, evaluate_config, monkeypatch):
    monkeypatch.setattr(features, "PUBLISHED_SAMPLE_COUNT", 20)
    if deviation != "weights":
        source = replace(features.SOURCES["inception-2015"], pin=compute_sha256(evaluate_config.weights))
        monkeypatch.setitem(features.SOURCES, "inception-2015", source)
    changes = {"resize": {"resize": "clean"}, "network": {"network": "inception-torchvision"}}.get(deviation)
    extractor = features.FeatureExtractor(evaluate_config.model_copy(update=changes))
    values = np.random.default_rng(0).standard_normal((20, 3))
    generated = values[: 19 if deviation == "sample_count" else 20]
    metrics = extractor.compute_metrics(values, generated, "", deviation != "truncated_reference")
    assert metrics["comparable_with_published"] is (deviation is None)


@pytest.mark.parametrize(("best_value", "expected"), [(1, None), (2, {"kid": 2})])
def test_best_is_evaluated_if_its_weights_differ(best_value, expected, tmp_path):
    for directory, value in ((tmp_path / "model", 1), (tmp_path / "model/best", best_value)):
        save_model(directory, "toy", {"value": np.full(1, value)}, architecture={}, settings={}, data={}, licences=[])

    def evaluate_model(directory, *_):
        model = open_model(directory)
        return Evaluation(model.card, {"kid": model.load_tensors()["value"].item()}, {})

    save_evaluation(evaluate_snapshots(evaluate_model, tmp_path / "model", None, None), "toy", "run")
    assert json.loads((tmp_path / "results/metrics/toy/run.json").read_text()).get("best") == expected
    loaded = load_evaluation("toy", "run")
    assert (loaded.metrics, loaded.best and loaded.best.metrics) == ({"kid": 1}, expected)


@pytest.mark.parametrize(
    ("metrics", "expected"),
    [
        ({"recall": 0.02, "precision": 0.7}, ["indicates mode collapse"]),
        ({"recall": 0.02, "precision": 0.01}, ["do not resemble"]),
        ({"recall": 0.3, "precision": 0.01}, []),
        ({"kid": 0.19, "kid_error": 0.02, "kid_unchanged": 0.2}, ["No better"]),
        ({"kid": 0.1, "kid_unchanged": 0.2, "recall": 0.02, "recall_unchanged": 0.03}, []),
        ({"kid": 0.1, "kid_unchanged": 0.2, "recall": 0.02, "recall_unchanged": 0.4}, ["mode collapse"]),
    ],
)
def test_metric_warnings(metrics, expected):
    warnings = list_metric_warnings(metrics)
    assert all(phrase in warning for phrase, warning in zip(expected, warnings, strict=True))
