"""What released versions wrote must keep opening, with the same results. Never remake these files."""

from pathlib import Path

import numpy as np
import pytest

from ganline.io.dataset import Dataset
from ganline.models.cartoongan.inference import CartoonGAN
from ganline.models.encoder.networks import EncoderNetwork
from ganline.models.stargan.inference import StarGAN
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.models.stylegan2.networks import build_networks
from ganline.nn.block import FlatParameters, assign_named_tensors, get_named_tensors
from ganline.training.checkpoints import read_checkpoint

pytestmark = pytest.mark.both_backends
STORED = Path(__file__).with_name("1")
EXPECTED = np.load(STORED / "expected.npz")


def test_the_dataset():
    images = Dataset(STORED / "set").read("train")
    np.testing.assert_array_equal(images.pixels, EXPECTED["set"])
    assert images.labels.tolist() == [0, 1, 0, 1]


def test_the_models_and_the_latent():
    gan, photos = StyleGAN2(STORED / "stylegan2"), EXPECTED["set"]
    results = {
        "stylegan2": next(gan.draw(gan.read_latents(STORED / "latent.npy"))),
        "cartoongan": CartoonGAN(STORED / "cartoongan", precision="float32").cartoonize(photos[0]),
        "stargan": next(StarGAN(STORED / "stargan").express(photos[:1], "b", seed=1)),
    }
    for kind, image in results.items():
        assert np.abs(image.astype(int) - EXPECTED[kind]).max() <= 1, kind


def test_the_checkpoint_holds_the_models_weights():
    progress, model = (read_checkpoint(STORED / "checkpoint.safetensors"), StyleGAN2(STORED / "stylegan2").model)
    generator, discriminator = build_networks(model.architecture)
    assign_named_tensors(generator, "generator", model.load_tensors(), model.directory)
    assign_named_tensors(discriminator, "discriminator", model.load_tensors(), model.directory)
    assert progress.step == 2
    np.testing.assert_array_equal(progress.state["g_ema"], FlatParameters(generator).get_vector())
    np.testing.assert_array_equal(progress.state["d"]["weights"], FlatParameters(discriminator).get_vector())


def test_the_encoders_tensor_names():
    """A whole encoder is 45 MB, so only its names and shapes are kept."""
    tensors = get_named_tensors(EncoderNetwork("resnet18", input_size=32, rows=6, w_dim=4), "encoder")
    lines = sorted(f"{name} {tensor.shape}" for name, tensor in tensors.items())
    assert lines == (STORED / "encoder.txt").read_text().splitlines()
