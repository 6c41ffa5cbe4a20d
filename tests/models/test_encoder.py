import numpy as np
import pytest

from ganline.config.errors import UserError
from ganline.io.dataset import Dataset
from ganline.io.model_store import StoredModel
from ganline.models.encoder.config import EncoderConfig, PairsConfig
from ganline.models.encoder.inference import Encoder
from ganline.models.encoder.pairs import sample_pairs
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.projection.results import compute_psnr
from tests.helpers import train_model


@pytest.fixture(scope="module")
def pairs(oracle_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("pairs") / "set"
    sample_pairs(PairsConfig(generator=oracle_model, count=700, holdout=0.1), directory)
    return Dataset(directory)


def test_each_image_belongs_to_its_latent(oracle_model, pairs):
    images = pairs.read()
    latents = images.latents.reshape(700, 8, 32)
    assert len(np.unique(latents[:, 0], axis=0)) == 700
    assert 0.4 < (latents[:, 0] != latents[:, 1]).any(axis=1).mean() < 0.6
    redrawn = list(StyleGAN2(oracle_model).draw(latents[250:262]))  # with other noise, so not exactly
    similarities = [[compute_psnr(ours, theirs) for theirs in images.pixels[250:262]] for ours in redrawn]
    assert np.argmax(similarities, axis=1).tolist() == list(range(12))


def test_the_encoder_beats_the_average_and_refuses_another_generator(oracle_model, pairs, make_run_paths):
    run, gan = make_run_paths(), StyleGAN2(oracle_model)
    small = {"network": "resnet18", "input_size": 32, "w_kimg": 1.5, "w_plus_kimg": 0.5}
    train_model(EncoderConfig(pairs=pairs.directory, generator=oracle_model, **small), run)
    held_out = pairs.read("test")
    latents = held_out.latents.reshape(-1, 8, 32)
    guesses = Encoder(run.model).encode(held_out.pixels)
    assert np.square(guesses - latents).mean() < 0.9 * latents.var(axis=0).mean()
    with pytest.raises(UserError, match="trained for another generator"):
        Encoder(run.model).require_generator(StoredModel(oracle_model, gan.model.card | {"sha256": "other"}))


def test_efficientnet_learns_from_the_images_themselves(oracle_model, pairs, make_run_paths):
    run, lengths = make_run_paths(), {"w_kimg": 0, "w_plus_kimg": 0, "image_kimg": 0.004}
    small = {"network": "efficientnet-b0", "input_size": 32, "batch": 2}
    train_model(EncoderConfig(pairs=pairs.directory, generator=oracle_model, **small, **lengths), run)
    assert (run.history / "history.csv").read_text().startswith("kimg,image_error,latent_error,score")
    guesses = Encoder(run.model).encode(pairs.read("test", 2).pixels)
    assert (guesses[0] != guesses[1]).any()
