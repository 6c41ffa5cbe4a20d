import numpy as np
import pytest

from ganline.config.errors import UserError
from ganline.io.dataset import Dataset
from ganline.io.model_store import open_model
from ganline.models.stylegan2.config import StyleGAN2Config
from ganline.models.stylegan2.inference import StyleGAN2
from tests.helpers import train_model

TINY = {"init_from": "data/none", "batch": 8, "channel_base": 128, "w_dim": 8, "precision": "float32", "recipe": "long"}
FIRST_LAYERS = ("discriminator.from_image", "discriminator.blocks.0", "discriminator.blocks.1")


@pytest.mark.both_backends
def test_it_learns_the_brightness_of_a_grey_set(make_dataset, make_run_paths):
    dataset, run = make_dataset(channels=1), make_run_paths()
    train_model(
        StyleGAN2Config(dataset=dataset, kimg=1.2, learning_rate=0.02, r1_gamma=1, score_samples=8, **TINY), run
    )
    gan = StyleGAN2(run.model)
    images = np.stack(list(gan.draw(gan.latents(range(32)))))
    assert images.shape == (32, 16, 16, 1)
    assert images.mean() == pytest.approx(Dataset(dataset).read().pixels.mean(), abs=20)  # 32, from 128
    assert images.std(axis=0).mean() > 0
    assert (
        run.history.joinpath("history.csv")
        .read_text()
        .startswith("kimg,augment,discriminator,generator,path_length,r1,score")
    )


def test_a_run_made_longer_ends_like_one_that_was_long_from_the_start(make_dataset, make_run_paths, caplog):
    caplog.set_level("INFO")
    dataset, short, direct = make_dataset(), make_run_paths(), make_run_paths()
    longer = make_run_paths(short.checkpoints)
    for run, kimg in ((short, 0.08), (longer, 0.16), (direct, 0.16)):
        train_model(
            StyleGAN2Config(dataset=dataset, kimg=kimg, mirror=True, augment="none", score_samples=0, **TINY), run
        )
    assert "resuming from step 10 of 20" in caplog.text
    digests = [open_model(run.model, "stylegan2").digest for run in (short, longer, direct)]
    assert digests[0] != digests[1] == digests[2]


def test_fine_tuning_starts_from_the_parent(oracle_model, make_dataset, make_run_paths):
    run = make_run_paths()
    train_model(
        StyleGAN2Config(dataset=make_dataset(32), init_from=oracle_model, kimg=0, feature_weight=0, score_samples=0),
        run,
    )
    parent, child = (open_model(directory, "stylegan2") for directory in (oracle_model, run.model))
    assert child.digest == parent.digest
    assert set(child.card["licences"]) == {"CC0", *parent.card["licences"]}
    with pytest.raises(UserError, match=r"has 3 channels, and .* has 1"):
        train_model(StyleGAN2Config(dataset=make_dataset(channels=1), init_from=oracle_model), make_run_paths())


@pytest.mark.parametrize(("size", "batch", "gamma", "ema"), [(32, 32, 0.0064, 10), (256, 16, 0.8192, 5)])
def test_auto_settings(size, batch, gamma, ema):
    recipe = StyleGAN2Config(dataset="set", init_from="data/none").resolve(size)
    assert (recipe.batch, recipe.r1_gamma, recipe.ema_kimg) == pytest.approx((batch, gamma, ema))


def test_latent_files(oracle_model, tmp_path):
    gan, path = StyleGAN2(oracle_model), tmp_path / "w.npy"
    for shape, count in [((32,), 1), ((1, 32), 1), ((8, 32), 1), ((3, 8, 32), 3), ((3, 1, 32), 3)]:
        np.save(path, np.ones(shape))
        assert gan.read_latents(path).shape == (count, 8, 32)
    for shape in [(18, 32), (8, 512), (0, 8, 32), (), (1, 1, 8, 32)]:
        np.save(path, np.ones(shape))
        with pytest.raises(UserError, match="has shape"):
            gan.read_latents(path)


def test_frozen_blocks_stay_as_they_were(oracle_model, make_dataset, make_run_paths):
    run, small = (
        make_run_paths(),
        {"batch": 4, "accumulate": 2, "kimg": 0.008, "score_samples": 0, "feature_weight": 0},
    )
    train_model(StyleGAN2Config(dataset=make_dataset(32), init_from=oracle_model, frozen_blocks=2, **small), run)
    before, after = (open_model(directory, "stylegan2").load_tensors() for directory in (oracle_model, run.model))
    same = {name for name in before if "discriminator" in name and np.array_equal(before[name], after[name])}
    assert same == {name for name in before if name.startswith(FIRST_LAYERS)}
    assert not (run.model / "best").exists()
