import csv

import numpy as np
import pytest

from ganline.config.errors import UserError
from ganline.io.dataset import Dataset
from ganline.models.cyclegan.config import CycleGANConfig
from ganline.models.cyclegan.inference import CycleGAN
from ganline.models.cyclegan.trainer import sample_pool_indices
from ganline.training.batches import crop_randomly
from tests.helpers import create_trainer, train_model

TINY = {"width": 4, "blocks": 1, "batch": 2, "crop_size": 32, "pool_size": 5, "precision": "float32"}


@pytest.fixture(scope="module")
def config(make_dataset):
    datasets = {"source": make_dataset(38), "target": make_dataset(32, seed=1, channels=1)}
    return CycleGANConfig(kimg=0.128, decay=0, learning_rate=0.002, **datasets, **TINY)


@pytest.fixture(scope="module")
def run(config, make_run_paths):
    train_model(config, run := make_run_paths())
    return run


def read_history(run):
    return list(csv.DictReader((run.history / "history.csv").read_text().splitlines()))


@pytest.mark.both_backends
def test_cycle_and_identity_losses_decrease(run):
    first, *_, last = read_history(run)
    for name in ("cycle", "identity"):
        assert float(last[name]) < 0.7 * float(first[name])


@pytest.mark.both_backends
def test_stored_generator_maps_source_to_target(run, config):
    photos = Dataset(config.source).read("test").pixels
    results = np.stack(CycleGAN(run.model).cartoonize(photos))
    assert results.shape == photos.shape
    assert np.ptp(results, axis=3).mean() < 0.5 * np.ptp(photos, axis=3).mean()  # the target is grey


def test_resumed_run_has_the_same_bytes(run, config, make_run_paths):
    train_model(config.model_copy(update={"kimg": 0.02}), short := make_run_paths())
    train_model(config, resumed := make_run_paths(short.checkpoints))
    assert (resumed.model / "weights.safetensors").read_bytes() == (run.model / "weights.safetensors").read_bytes()


def test_trains_without_identity_loss_and_pool(config, make_run_paths):
    train_model(
        config.model_copy(update={"kimg": 0.002, "identity_weight": 0, "pool_size": 0}), run := make_run_paths()
    )
    assert "cycle" in read_history(run)[0] and "identity" not in read_history(run)[0]


def test_dataset_below_the_minimum_size_is_rejected(config, make_dataset):
    with pytest.raises(UserError, match=r"at least 32.*has size 8"):
        create_trainer(config.model_copy(update={"target": make_dataset(8)}))


def test_pool_fills_and_then_returns_each_fake_once_with_half_delayed():
    pool, sampled = np.full(5, -1), []
    for step in range(500):
        reordered = np.append(pool, [2 * step, 2 * step + 1])[sample_pool_indices(step, 2, 5, seed=0, stream=0)]
        pool, sampled = reordered[:5], [*sampled, *reordered[5:]]
    assert sampled[:5] == [0, 1, 2, 3, 4]
    assert sorted([*sampled[5:], *pool]) == list(range(1000))
    assert np.mean(sampled != np.arange(1000)) == pytest.approx(0.5, abs=0.05)


def test_crops_keep_the_scale_and_depend_on_step_seed_and_stream():
    pixels = np.broadcast_to(np.arange(36).reshape(6, 6, 1), (200, 6, 6, 1))
    crops = crop_randomly(pixels, 4, 0, 0)
    assert (crops - crops[:, :1, :1] == pixels[0, :4, :4]).all()
    assert set(crops[:, 0, 0, 0]) == set(pixels[0, :3, :3].ravel())
    assert np.array_equal(crops, crop_randomly(pixels, 4, 0, 0))
    for arguments in ((1, 0, 0), (0, 1, 0), (0, 0, 1)):
        assert not np.array_equal(crops, crop_randomly(pixels, 4, *arguments))
    assert np.array_equal(crop_randomly(pixels, 8, 0, 0), pixels)
