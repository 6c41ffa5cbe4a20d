import numpy as np
import pytest

from ganline.backend.interface import to_device, to_numpy
from ganline.models.stargan.config import StarGANConfig
from ganline.training.ema import update_ema
from ganline.training.runner import StepRunner
from tests.helpers import create_trainer

TINY = {"width": 2, "blocks": 1, "batch": 4, "score_samples": 0}


def test_the_average_moves_halfway_in_one_half_life():
    average = np.float32([0, 4])
    for _ in range(10):
        average = update_ema(average, np.float32([2, 2]), 10, None)
    np.testing.assert_allclose(average, [1, 3], rtol=1e-5)


@pytest.mark.parametrize(("update_count", "expected"), [(0, 0), (20, 0.5), (40, 0.5**0.5), (10**6, 0.5**0.1)])
def test_the_half_life_ramps_up(update_count, expected):
    average = update_ema(np.float32(1), np.float32(0), 10, np.float32(update_count))
    assert float(average) == pytest.approx(expected, rel=1e-5)


def test_stargans_half_life_is_in_images_however_rarely_the_generator_is_updated(make_dataset):
    config = StarGANConfig(dataset=make_dataset(classes=("a", "b")), generator_every=5, ema_kimg=0.02, **TINY)
    trainer = create_trainer(config)
    state = trainer.init_state()
    state["g_ema"] = state["g_ema"] + 1
    new = to_numpy(StepRunner(trainer).run_step(to_device(state), 9999)[0])  # one update in 20 images
    np.testing.assert_allclose(new["g_ema"], (state["g_ema"] + new["g"]["weights"]) / 2, atol=1e-6)


def test_stargan_samples_every_class_pair_when_classes_outnumber_the_batch(make_dataset):
    trainer = create_trainer(StarGANConfig(dataset=make_dataset(classes=tuple("abcdefgh")), **TINY))
    batches = map(trainer.get_batch, range(300))
    assert len({pair for batch in batches for pair in zip(batch["labels"], batch["targets"], strict=True)}) == 64
