import csv

import numpy as np
import pytest

from ganline.io.images import resize_image
from ganline.models.cartoongan.config import CartoonGANConfig
from ganline.models.cartoongan.inference import CartoonGAN
from tests.helpers import train_model


@pytest.fixture(scope="module")
def run(make_dataset, make_run_paths):
    run, datasets = (
        make_run_paths(),
        {
            "photos": make_dataset(),
            "cartoons": make_dataset(seed=1),
            "smoothed": make_dataset(seed=1, channels=1),
            "flattened": "data/none",
        },
    )
    tiny = {"width": 8, "blocks": 1, "batch": 4, "vgg_layer": "conv1_2", "precision": "float32"}
    train_model(CartoonGANConfig(init_kimg=0.256, kimg=0.128, learning_rate=0.002, **datasets, **tiny), run)
    return run


@pytest.mark.both_backends
def test_content_phase_precedes_adversarial_phase(run):
    rows = list(csv.DictReader(run.history.joinpath("history.csv").read_text().splitlines()))
    assert [bool(row["discriminator"]) for row in rows] == [False] * 4 + [True] * 2
    assert float(rows[3]["content"]) < 0.6 * float(rows[0]["content"])
    assert float(rows[5]["discriminator"]) < float(rows[4]["discriminator"])


@pytest.mark.parametrize("shape", [(1, 1, 3), (21, 38, 3), (18, 5, 1)])
def test_output_has_the_input_size(run, shape):
    assert CartoonGAN(run.model).cartoonize(np.full(shape, 90, np.uint8)).shape == (*shape[:2], 3)


def test_tiled_output_matches_untiled_output(run):
    photo = resize_image(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8), 332, 420)
    tiled = CartoonGAN(run.model, tile=160, precision="float32")
    result = tiled.cartoonize(photo).astype(int)
    generator = tiled.tiled_generator
    untiled = generator.run_window(photo, generator.estimate_statistics(photo))
    assert np.abs(result - untiled).max() <= 1
    assert np.abs(result - CartoonGAN(run.model).cartoonize(photo)).mean() < 2


def test_bfloat16_output_is_close_to_float32(run):
    photo = resize_image(np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8), 332, 420)
    exact, approximate = (CartoonGAN(run.model, 160, name).cartoonize(photo) for name in ("float32", "bfloat16"))
    assert 0 < np.abs(exact.astype(int) - approximate).mean() < 1


def test_keep_colours_changes_only_luminance(run):
    photo = resize_image(np.random.default_rng(0).integers(90, 160, (4, 4, 3), np.uint8), 32, 32)
    change = CartoonGAN(run.model).cartoonize(photo, keep_colours=True).astype(int) - photo
    assert change.any()
    assert np.ptp(change, axis=2).max() == 0


def test_generator_with_instance_norms_runs_at_native_scale_by_default(run):
    assert CartoonGAN(run.model).get_auto_scale(3000, 4000) == 1


def test_generator_with_instance_norms_filters_frames_only_on_request(run):
    model, frame = CartoonGAN(run.model), np.random.default_rng(0).integers(90, 160, (32, 32, 3), np.uint8)
    frames = [frame, frame + 1]
    assert np.array_equal(list(model.cartoonize_frames(frames)), model.cartoonize(frames))
    assert not np.array_equal(list(model.cartoonize_frames(frames, temporal_filter=True)), model.cartoonize(frames))
