from pathlib import Path

import numpy as np
import pytest

from ganline.backend.interface import compile_function
from ganline.io.model_store import open_model
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.models.stylegan2.losses import compute_path_lengths, compute_r1_norms
from ganline.models.stylegan2.networks import Discriminator
from ganline.nn.block import assign_named_tensors

pytestmark = pytest.mark.both_backends
EXPECTED = np.load(Path(__file__).with_name("rgb32.npz"))


def assert_matches(actual, key):
    np.testing.assert_allclose(actual, EXPECTED[key], rtol=0, atol=1e-4 * np.abs(EXPECTED[key]).max())


@pytest.fixture(scope="module")
def gan(oracle_model):
    return StyleGAN2(oracle_model)


@pytest.fixture(scope="module")
def discriminator(oracle_model):
    model = open_model(oracle_model, "stylegan2")
    network = Discriminator(**model.architecture["discriminator"])
    assign_named_tensors(network, "discriminator", model.load_tensors(), oracle_model)
    return network


def test_mapping(gan):
    assert_matches(gan.map_latents(EXPECTED["z"]), "w")


def test_synthesis(gan):
    synthesize_images = compile_function(gan.generator, [gan.generator])
    latents = gan.broadcast_w(gan.map_latents(EXPECTED["z"]))
    assert_matches(synthesize_images(latents), "image")
    assert_matches(synthesize_images(gan.truncate(latents, 0.7)), "image_psi07")
    assert_matches(synthesize_images(EXPECTED["w_plus"]), "image_w_plus")


def test_path_length(gan):
    compute_lengths = compile_function(
        lambda w, direction: compute_path_lengths(gan.generator, w, direction, None), [gan.generator]
    )
    assert_matches(compute_lengths(EXPECTED["w_plus"], EXPECTED["path_noise"]), "path_length")


def test_discriminator(discriminator):
    assert_matches(compile_function(discriminator, [discriminator])(EXPECTED["d_input"]), "d_logit")


def test_two_batches_in_one_call_do_not_share_statistics(discriminator):
    two_batches = np.concatenate([EXPECTED["image"], EXPECTED["d_input"]])
    assert_matches(compile_function(lambda x: discriminator(x, parts=2), [discriminator])(two_batches)[8:], "d_logit")


def test_r1(discriminator):
    assert_matches(
        compile_function(lambda x: compute_r1_norms(discriminator, x), [discriminator])(EXPECTED["d_input"]),
        "r1_sq_norm",
    )
