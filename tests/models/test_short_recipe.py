"""The parts of StyleGAN2's `short` recipe: codes, SOAP, the phases and the resolved values."""

import shutil

import numpy as np
import pytest

from ganline.backend.interface import compile_function, ops, to_device, to_numpy
from ganline.config.inputs import ModelInfo
from ganline.io.dataset import Dataset
from ganline.io.model_store import open_model
from ganline.models.stylegan2.codes import compute_codes, initialize_linear_mapping, insert_codes
from ganline.models.stylegan2.config import StyleGAN2Config
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.models.stylegan2.networks import Generator
from ganline.models.stylegan2.optimizers import SOAP, ScaledAdam, is_basis_due
from ganline.training.runner import StepRunner
from tests.helpers import create_trainer, train_model

TINY = {"init_from": "data/none", "channel_base": 128, "channel_max": 16, "precision": "float32", "score_samples": 0}


def resolve_config(image_count=3000, parent=None, **settings):
    return StyleGAN2Config(**{"dataset": "set", "init_from": "data/none"} | settings).resolve(32, image_count, parent)


def test_the_codes_of_each_class_are_standard_normal_and_keep_similar_images_close():
    rng = np.random.default_rng(0)
    labels, levels = np.arange(600) % 2, rng.choice([20, 60, 200], (600, 1, 1, 3))  # far from normal
    pixels = (levels + rng.integers(0, 30, (600, 1, 1, 3)) + np.zeros((16, 16, 3))).astype(np.uint8)
    codes = compute_codes(pixels, labels, z_dim=4, mirror=False)[0, labels == 1]
    np.testing.assert_allclose(np.cov(codes.T), np.eye(3), atol=0.1)
    assert np.mean(codes**4) == pytest.approx(3, abs=0.3)
    distances = np.linalg.norm(codes[:, None] - codes, axis=2) + np.diag(np.full(300, np.inf))
    colours = levels[labels == 1, 0, 0]
    assert (colours[distances.argmin(axis=1)] == colours).all(axis=1).mean() > 0.7  # 1 / 27 by chance


def test_identical_images_give_finite_codes():
    assert np.isfinite(compute_codes(np.zeros((2, 16, 16, 1), np.uint8), np.arange(2), 8, mirror=True)).all()


def test_a_latent_with_a_code_is_still_normal():
    z, codes = (np.random.default_rng(seed).standard_normal((4000, 3), np.float32) for seed in (0, 1))
    result = np.asarray(insert_codes(z, codes[:2000, :2]))
    np.testing.assert_allclose(result[:2000].std(axis=0), 1, atol=0.05)
    assert np.corrcoef(result[:2000, 0], codes[:2000, 0])[0, 1] == pytest.approx(0.98, abs=0.01)
    np.testing.assert_array_equal(result[2000:], z[2000:])


def test_a_mirrored_image_gets_the_code_of_its_mirror(make_dataset):
    trainer = create_trainer(StyleGAN2Config(dataset=make_dataset(), kimg=0.1, mirror=True, feature_weight=0, **TINY))
    batch, orientations = trainer.get_batch(0), np.stack([trainer.pixels, trainer.pixels[:, :, ::-1]])
    matches = np.array([np.argwhere((orientations == image).all(axis=(2, 3, 4)))[0] for image in batch["pixels"]])
    assert set(matches[:, 0]) == {0, 1}
    np.testing.assert_array_equal(batch["codes"][0], trainer.codes[*matches.T])


def test_a_linear_mapping_preserves_every_direction():
    generator = Generator([4, 4, 4], 3, z_dim=16, w_dim=16, mapping_layers=3)
    initialize_linear_mapping(generator, 0)
    w = np.asarray(generator.map_latents(np.random.default_rng(0).standard_normal((2000, 16), np.float32)))
    np.testing.assert_allclose(np.linalg.eigvalsh(np.cov(w.T)), 0.9, atol=0.25)


@pytest.mark.both_backends
def test_soap_solves_a_correlated_problem_that_adam_does_not():
    rng = np.random.default_rng(0)
    scales = np.geomspace(1, 0.03, 16)[:, None]
    mixing = (scales * np.linalg.qr(rng.standard_normal((16, 16)))[0]).astype(np.float32)
    target, errors = rng.standard_normal((9, 16, 16), np.float32), []
    for optimizer in (ScaledAdam(0.05, 0.5, 0.9), SOAP(0.05, 0.5, 0.9, shapes=((3, 3, 16, 16), (1,)))):

        def take_step(state, optimizer=optimizer):
            gradient = ops.matmul((mixing.T @ mixing)[None], ops.reshape(state["weights"][:-1], target.shape) - target)
            return optimizer.apply_gradient(state, ops.pad(ops.reshape(gradient, (-1,)), [[0, 1]]))

        state, step_fn = (
            to_device(optimizer.init_state(np.zeros(target.size + 1, np.float32))),
            compile_function(take_step),
        )
        for step in range(150):
            state = step_fn(state)
            if isinstance(optimizer, SOAP) and is_basis_due(step):
                state = optimizer.update_bases(state)
        errors.append(np.abs(to_numpy(state)["weights"][:-1] - target.ravel()).mean())
    assert errors[1] < errors[0] / 3


def test_a_short_run_learns_each_class_and_resumes_to_the_same_weights(make_dataset, make_run_paths):
    dataset, first, direct = make_dataset(classes=("dark", "light")), make_run_paths(), make_run_paths()
    settings = TINY | {"conditional": True, "augment": "ada", "warm_start_kimg": 0.64, "feature_start_kimg": 0.72}
    train_model(StyleGAN2Config(dataset=dataset, kimg=0.8, snapshot_kimg=0.4, **settings), direct)
    assert {"code", "discriminator", "feature_heads"} <= set(
        (direct.history / "history.csv").read_text().split()[0].split(",")
    )
    model, real = StyleGAN2(direct.model), Dataset(dataset).read()
    for label, name in enumerate(model.classes):
        mean = model.select_class(name).generate_images(range(16)).mean()
        assert mean == pytest.approx(real.pixels[real.labels == label].mean(), abs=20)
    shutil.copytree(direct.checkpoints, first.checkpoints)
    max(first.checkpoints.rglob("*.safetensors")).unlink()  # leaves the snapshot within the warm start
    train_model(StyleGAN2Config(dataset=dataset, kimg=0.8, **settings), first)
    assert open_model(first.model).digest == model.model.digest


def test_the_long_recipe_has_none_of_the_fast_settings():
    config = resolve_config(kimg=40, recipe="long")
    assert (config.optimizer, config.path_length_weight, config.style_mixing) == ("adam", 2, 0.9)
    assert not any([config.warm_start_kimg, config.code_weight, config.feature_weight, config.reuse_fakes])
    assert all(ref.monitoring for ref in config.list_pretrained_weights())


def test_a_short_run_can_be_extended():
    assert resolve_config(1000, kimg=1).get_keyed_settings() == resolve_config(1000, kimg=300).get_keyed_settings()


@pytest.mark.parametrize(("image_count", "code_kimg"), [(100, 5), (3000, 15)])
def test_the_code_loss_lasts_at_most_fifty_epochs(image_count, code_kimg):
    assert resolve_config(image_count, kimg=40).code_kimg == code_kimg


def test_the_code_loss_ends_at_code_kimg(make_dataset):
    trainer = create_trainer(StyleGAN2Config(dataset=make_dataset(), kimg=2, code_kimg=0.4, feature_weight=0, **TINY))
    runner = StepRunner(trainer)
    scalars = [runner.run_step(to_device(trainer.init_state()), step)[1] for step in (49, 50)]  # batches of 8
    assert ["code" in step_scalars for step_scalars in scalars] == [True, False]


@pytest.mark.parametrize(("width", "recipe"), [(128, "short"), (512, "long")])
def test_a_wide_parent_keeps_nvidias_recipe(width, recipe):
    parent = ModelInfo("parent", "stylegan2", {"generator": {"widths": [width]}}, "")
    config = resolve_config(parent=parent, init_from="parent", kimg=40)
    assert (config.recipe, config.warm_start_kimg, config.linear_mapping) == (recipe, 0, False)
