import csv

import numpy as np
import pytest
import safetensors.numpy

from ganline.io.dataset import Dataset
from ganline.metrics import features
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.discogan.config import DiscoGANConfig
from ganline.models.discogan.evaluation import evaluate_model
from ganline.models.discogan.inference import DiscoGAN
from ganline.models.discogan.networks import use_batch_statistics
from ganline.models.translation import expression_evaluation
from ganline.nn.functional import normalize_images, quantize_images
from tests.helpers import create_trainer, train_model

TINY = {"width": 4, "batch": 4, "learning_rate": 0.005, "warmup_steps": 10, "precision": "float32"}


@pytest.fixture(scope="module")
def config(make_dataset):
    dataset = make_dataset(48, 48, channels=1, classes=("dark", "grey", "light"))
    return DiscoGANConfig(source=dataset, target=dataset, source_class="dark", target_class="light", kimg=0.48, **TINY)


@pytest.fixture(scope="module")
def run(config, make_run_paths):
    train_model(config, run := make_run_paths())
    return run


def read_class(config, label, split):
    images = Dataset(config.source).read(split)
    return images.pixels[images.labels == label]


@pytest.mark.both_backends
def test_stored_generator_maps_the_source_class_to_the_target_class(run, config):
    results = np.stack(DiscoGAN(run.model).cartoonize(read_class(config, 0, "test")))
    assert results.shape[1:] == (48, 48, 3) and not np.ptp(results, axis=3).any()
    assert results.mean() == pytest.approx(read_class(config, 2, "test").mean(), abs=20)  # classes are 40 apart
    first, *_, last = csv.DictReader((run.history / "history.csv").read_text().splitlines())
    assert float(last["cycle"]) < 0.5 * float(first["cycle"])


def test_stored_statistics_are_those_of_the_training_images(run, config):
    model, pixels = DiscoGAN(run.model, precision="float32"), create_trainer(config).sample_crops("source", 0, 12)
    with use_batch_statistics():
        expected = np.asarray(quantize_images(model.generator(normalize_images(pixels))))
    np.testing.assert_allclose(model.cartoonize(pixels[3])[..., :1], expected[3], atol=1)


def test_class_pair_is_evaluated_on_its_source_class(run, config, tmp_path, monkeypatch):
    monkeypatch.setenv("GANLINE_CACHE", str(tmp_path))
    monkeypatch.setattr(features, "_compile_network", lambda *_: lambda batch: batch.mean((1, 2), np.float64))
    monkeypatch.setattr(expression_evaluation, "load_classifier", lambda *_: lambda x: x.mean((1, 2, 3)) // 45)
    head = {"fc.weight": np.eye(3, dtype=np.float32), "fc.bias": np.zeros(3, np.float32)}
    safetensors.numpy.save_file(head, tmp_path / "network")
    evaluation = evaluate_model(run.model, config, EvaluateConfig(weights=tmp_path / "network", dinov2=False))
    assert evaluation.card["kind"] == "discogan" and list(evaluation.metrics["by_class"]) == ["light"]
    assert evaluation.metrics["samples"] == 4 and evaluation.metrics["fid"] < evaluation.metrics["fid_unchanged"] / 4
    comparison = evaluation.class_comparison
    assert (comparison.source_class, comparison.target_classes) == ("dark", ["light"])
    assert comparison.figure.column_labels == ["dark", "grey", "light"] * 4


def test_resumed_run_has_the_same_bytes(run, config, make_run_paths):
    train_model(config.model_copy(update={"kimg": 0.02}), short := make_run_paths())
    train_model(config, resumed := make_run_paths(short.checkpoints))
    assert (resumed.model / "weights.safetensors").read_bytes() == (run.model / "weights.safetensors").read_bytes()


def test_one_step_in_three_updates_the_discriminators(config):
    trainer = create_trainer(config)
    updates = [trainer.get_update_fns(step)[0].__name__ for step in range(6)]
    assert updates == ["_update_discriminators", "_update_generators", "_update_generators"] * 2
