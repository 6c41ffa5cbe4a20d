"""The default cartoon recipe: flattening, the generator, its batches and its losses."""

import numpy as np
import onnxruntime
import pytest

import ganline
from ganline.backend.interface import compile_function
from ganline.cli.main import main
from ganline.data.flattening.config import FlattenConfig
from ganline.data.flattening.flatten import flatten_photo
from ganline.io.dataset import Dataset
from ganline.models.cartoongan import losses
from ganline.models.cartoongan.batches import LUMA, BatchSampler, adjust_colours, compute_tone_shifts, measure_outlines
from ganline.models.cartoongan.config import CartoonGANConfig
from ganline.models.cartoongan.networks import normalize_spectrally
from ganline.models.cartoongan.outlines import add_outlines

RNG = np.random.default_rng(0)
PATHS = {"photos": "a", "cartoons": "b", "smoothed": "c", "flattened": "d"}


@pytest.fixture(scope="module")
def trained(make_dataset, tmp_path_factory):
    """The model and its photos. `train_model` smooths and flattens by itself."""
    sources, output = ([make_dataset(32), make_dataset(32, seed=1)], tmp_path_factory.mktemp("cartoon") / "model")
    settings = {
        "init_kimg": 0.256,
        "kimg": 0.064,
        "width": 8,
        "blocks": 3,
        "saturation": 0,
        "tone_transfer": 0,
        "precision": "float32",
    }
    return ganline.train_model("cartoongan", sources, output, **settings), Dataset(sources[0]).read("test").pixels


@pytest.mark.parametrize("channels", [1, 3])
def test_flattening_removes_texture_and_keeps_an_edge(channels):
    clean = np.repeat(np.uint8([60, 180]), 24)[None, :, None] * np.ones((48, 1, channels), np.uint8)
    noisy = (clean + RNG.normal(0, 12, clean.shape)).astype(np.uint8)
    flattened = flatten_photo(FlattenConfig(dataset="a"), noisy).astype(int)
    assert np.abs(flattened - clean).mean() < 2.5
    assert (flattened[:, 25] - flattened[:, 22]).min() > 105


@pytest.mark.both_backends
def test_the_generator_learns_its_target(trained):
    model, photos = trained
    expected = (photos @ LUMA)[..., None]
    assert np.abs(np.stack(model.cartoonize(photos)) - expected).mean() < 0.5 * np.abs(photos - expected).mean()


def test_tiles_are_exact_and_a_flat_image_has_no_border_line(trained):
    model, photos = trained
    photo, tiled = (
        np.tile(photos[0], (8, 12, 1)),
        ganline.load_model(model.model.directory, tile=128, precision="float32"),
    )
    assert np.abs(tiled.cartoonize(photo, scale=1).astype(int) - model.cartoonize(photo, scale=1)).max() <= 1
    assert np.ptp(model.cartoonize(np.full((64, 64, 3), 150, np.uint8)), axis=(0, 1)).max() <= 2


def test_moving_the_photo_moves_the_result_exactly(trained):
    photo = np.tile(trained[1][0], (2, 2, 1))
    result, moved = (trained[0].cartoonize(image, scale=1).astype(int) for image in (photo, np.roll(photo, 1, (0, 1))))
    assert np.abs(np.roll(result, 1, (0, 1)) - moved)[12:-12, 12:-12].max() <= 1


def test_the_sparsity_loss_prefers_one_edge_to_a_ramp():
    edge, ramp = (np.tile(np.float32(row)[:, None], (1, 2, 1, 3)) for row in ([0, 0, 1, 1, 1], np.linspace(0, 1, 5)))
    assert float(losses.compute_sparsity_loss(edge)) == pytest.approx(
        (1 + 3 * losses.SPARSITY_EPSILON**0.25) / 4, rel=1e-3
    )
    assert float(losses.compute_sparsity_loss(ramp)) == pytest.approx(0.5, rel=1e-3)


def test_the_export_takes_any_size(trained, tmp_path):
    main(["export", str(trained[0].model.directory), str(tmp_path / "model.onnx"), "--format", "onnx"])
    photos = RNG.uniform(-1, 1, (2, 24, 36, 3)).astype(np.float32)
    [actual] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"photos": photos})
    np.testing.assert_allclose(actual, trained[0].generator(photos), atol=1e-3)


def test_outlines_darken_the_dark_side_of_the_photos_edge_and_suppress_noise(monkeypatch):
    edge = np.repeat(np.float32([0, 0.8]), 12)[None, None, :, None] * np.ones((1, 24, 1, 3), np.float32)
    noise, colours = np.random.default_rng(0).normal(0, 0.08, edge.shape).astype(np.float32), np.zeros_like(edge)
    change = np.asarray(add_outlines(colours, edge, 0.6))[0, 12, :, 0]
    assert change[11] < -0.4
    assert np.delete(change, [10, 11]).min() > -1e-5
    np.testing.assert_allclose(change[np.r_[:6, 16:24]], 0, atol=1e-5)
    suppressed = np.mean(np.asarray(add_outlines(colours, noise, 0.6)) < -0.1)
    monkeypatch.setattr("ganline.models.cartoongan.outlines.TEXTURE_WEIGHT", 0)
    assert suppressed < np.mean(np.asarray(add_outlines(colours, noise, 0.6)) < -0.1) / 2


@pytest.mark.both_backends
def test_compiled_outlines_equal_eager_ones():
    photos = np.random.default_rng(0).uniform(-1, 1, (2, 5, 5, 3)).astype(np.float32).repeat(16, 1).repeat(16, 2)
    compiled = compile_function(lambda images: add_outlines(images, images, 0.65))
    np.testing.assert_allclose(compiled(photos), add_outlines(photos, photos, 0.65), atol=1e-4)


def test_a_line_ranks_above_flat_colour_and_bright_speckles_below():
    flat, line, speckled = np.full((3, 24, 24, 3), 128, np.uint8)
    line[:, 12], speckled[::7, ::7] = 0, 255
    flat_value, line_value, speckled_value = measure_outlines(np.stack([flat, line, speckled]))
    assert speckled_value < flat_value == 0 < line_value == 1 / 16


def test_tone_transfer_shifts_luma_within_its_limit_and_keeps_chroma():
    photos = RNG.integers(60, 160, (4, 32, 32, 3), np.uint8)
    for brighter, expected in ((10, 10), (80, 24)):
        np.testing.assert_array_equal(
            adjust_colours(photos, compute_tone_shifts(photos, photos + brighter), 1), photos + expected
        )


def test_paired_crops_are_aligned():
    photos, cartoons = RNG.integers(0, 256, (2, 6, 64, 64, 3), np.uint8)
    pixels = {"photos": photos, "flattened": photos, "cartoons": cartoons, "smoothed": 255 - cartoons}
    batch = BatchSampler(CartoonGANConfig(**PATHS, tone_transfer=0, saturation=1), pixels, 48).sample_batch(3)
    assert (batch["photos"].shape, batch["cartoons"].shape) == ((4, 56, 56, 3), (4, 48, 48, 3))
    np.testing.assert_array_equal(batch["photos"], batch["targets"])
    np.testing.assert_array_equal(batch["cartoons"], 255 - batch["smoothed"])


def test_the_structure_loss_ignores_brightness_and_the_chroma_loss_ignores_grey():
    images = RNG.uniform(-0.8, 0.8, (2, 8, 8, 3)).astype(np.float32).repeat(4, 1).repeat(4, 2)
    assert float(losses.compute_structure_loss(images, images + 0.1)) == pytest.approx(0, abs=1e-5)
    assert float(losses.compute_structure_loss(images, -images)) == pytest.approx(2, abs=0.05)
    assert float(losses.compute_chroma_loss(images[..., [0, 0, 0]])) == pytest.approx(0, abs=1e-6)


def test_spectral_normalization_gives_a_largest_singular_value_of_one():
    kernel = RNG.uniform(0, 1, (3, 3, 4, 6)).astype(np.float32)
    assert np.linalg.norm(np.reshape(normalize_spectrally(kernel), (-1, 6)), 2) == pytest.approx(1, rel=1e-4)


def test_a_run_without_flattened_photos_has_the_first_releases_defaults():
    config = CartoonGANConfig(**PATHS | {"flattened": "data/none"}, width=16)
    assert (config.generator, config.width, config.blocks, config.kimg, config.content_weight) == (
        "resnet",
        16,
        8,
        200,
        4,
    )
    assert not CartoonGANConfig(**PATHS).needs_vgg
