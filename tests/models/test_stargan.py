import numpy as np
import pytest

from ganline.config.errors import UserError
from ganline.io.dataset import Dataset
from ganline.io.model_store import open_model
from ganline.models.stargan.config import StarGANConfig
from ganline.models.stargan.cycle_trainer import compute_mode_seeking_loss
from ganline.models.stargan.inference import StarGAN
from tests.helpers import train_model

TINY = {"width": 8, "blocks": 1, "batch": 8, "precision": "float32"}
PLAIN = {"separable": False, "pooled_class_head": False, "mode_seeking_weight": 0, "additive": False}
PLAIN |= {"label_in_norms": False, "judge_by_class": False, "ema_kimg": 0}


@pytest.mark.both_backends
def test_the_requested_class_decides_the_change(make_dataset, make_run_paths):
    dataset, run = make_dataset(classes=("dark", "light")), make_run_paths()
    train_model(
        StarGANConfig(dataset=dataset, kimg=1.6, learning_rate=0.002, cycle_weight=1, score_samples=8, **TINY), run
    )
    gan, faces = StarGAN(run.model), Dataset(dataset).read("test").pixels
    dark, light = (np.mean(list(gan.express(faces, name))) for name in gan.classes)
    assert light > dark + 15
    with pytest.raises(UserError, match="Did you mean light"):
        gan.express(faces, "Ligth")


def test_plain_stargan_is_a_matter_of_settings(make_dataset, make_run_paths):
    dataset, run = make_dataset(24, channels=1, classes=("a", "b", "c")), make_run_paths()
    settings = StarGANConfig(
        dataset=dataset, kimg=0.04, loss="wgan-gp", generator_every=5, score_samples=0, **TINY, **PLAIN
    )
    train_model(settings, run)
    tensors = open_model(run.model, "stargan").load_tensors()
    assert tensors["generator.blocks.0.first.convs.0.kernel"].shape == (3, 3, 32, 32)
    assert tensors["discriminator.classify"].shape == (3 * 3 * 32, 3)


def test_one_class_is_refused(make_dataset, make_run_paths):
    with pytest.raises(UserError, match="at least two classes"):
        train_model(StarGANConfig(dataset=make_dataset()), make_run_paths())


def test_mode_seeking_is_the_reciprocal_of_the_ratio():
    inputs = np.random.default_rng(0).standard_normal((6, 4, 4, 1), np.float32)
    assert float(compute_mode_seeking_loss(inputs, inputs / 4)) == pytest.approx(4, rel=1e-3)


def test_a_latent_code_varies_the_result(make_dataset, make_run_paths):
    dataset, run = make_dataset(classes=("dark", "light")), make_run_paths()
    train_model(StarGANConfig(dataset=dataset, kimg=0.8, code_dim=4, score_samples=0, **TINY), run)
    gan, faces = StarGAN(run.model), Dataset(dataset).read("test").pixels
    first, again, other = (np.stack(list(gan.express(faces, "dark", seed))).astype(int) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other).mean() > 5
