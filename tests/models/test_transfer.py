"""`init_from` a model of another size or other classes, one without a discriminator, or a pickle."""

import shutil

import numpy as np
import pytest

from ganline.backend.interface import to_device
from ganline.config.errors import UserError
from ganline.io.model_store import open_model
from ganline.models.stylegan2.blending import blend_models
from ganline.models.stylegan2.config import StyleGAN2Config
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.models.stylegan2.transfer import load_parent
from ganline.nn.functional import upsample_images
from ganline.project.sections import get_sections
from ganline.project.validation import validate_params
from ganline.training.identity import compute_run_identity
from tests.helpers import ROOT, create_trainer

ORACLE = ROOT / "tests/oracle"


def create_child(dataset, parent, **settings):
    settings = {"score_samples": 0, "precision": "float32", "recipe": "long"} | settings
    return create_trainer(StyleGAN2Config(dataset=dataset, init_from=parent, **settings))


def get_initial_tensors(trainer):
    return trainer.export_weights(trainer.init_state())


def test_a_larger_child_starts_as_its_parent_upsampled(oracle_model, make_dataset):
    child, parent = create_child(make_dataset(64), oracle_model), StyleGAN2(oracle_model)
    z = np.random.default_rng(0).standard_normal((2, 32), np.float32)
    expected = upsample_images(parent.generator.synthesize_from_z(z))
    np.testing.assert_allclose(child.generator.synthesize_from_z(z), expected, atol=1e-4)
    np.testing.assert_array_equal(
        get_initial_tensors(child)["discriminator.blocks.1.down.kernel"],
        parent.model.load_tensors()["discriminator.blocks.0.down.kernel"],
    )


def test_a_short_fine_tuning_averages_mostly_its_own_weights(oracle_model, make_dataset):
    child = create_child(make_dataset(32), oracle_model, recipe="short", feature_weight=0)
    state, update_average = to_device(child.init_state()), child.get_update_fns(0)[-1]
    state["g_ema"] = state["g_ema"] + 1
    for step in range(1, 20):
        state |= update_average(state, {"step": np.float32(step)}, None)[0]
    np.testing.assert_allclose(state["g_ema"], state["g"]["weights"], atol=1e-3)


def test_a_smaller_child_has_its_parents_coarse_layers(oracle_model, make_dataset):
    tensors = get_initial_tensors(create_child(make_dataset(16), oracle_model))
    parent = open_model(oracle_model).load_tensors()
    for name, tensor in tensors.items():
        if "from_image" not in name:
            np.testing.assert_array_equal(
                tensor, parent[name.replace("blocks.1", "blocks.2").replace("blocks.0", "blocks.1")]
            )


def test_a_parent_without_a_discriminator_gets_a_new_one(oracle_model, make_dataset, tmp_path):
    blend_models(oracle_model, oracle_model, tmp_path / "generator", 32)
    child, parent = create_child(make_dataset(32), tmp_path / "generator"), open_model(oracle_model)
    assert child.architecture == parent.architecture
    np.testing.assert_array_equal(child.generator.constant, parent.load_tensors()["generator.constant"])
    with pytest.raises(UserError, match="no discriminator to freeze"):
        create_child(make_dataset(32), tmp_path / "generator", frozen_blocks=1)
    with pytest.raises(UserError, match="first layers are new"):
        create_child(make_dataset(16), oracle_model, frozen_blocks=1)


def test_a_pickle_is_read_directly_or_from_a_fetched_directory(oracle_model, make_dataset, tmp_path):
    dataset, parent = make_dataset(32), open_model(oracle_model)
    shutil.copy(ORACLE / "rgb32.pkl", tmp_path)
    (tmp_path / "credits.csv").touch()
    keys = set()
    for path in (ORACLE / "rgb32.pkl", tmp_path):
        child = create_child(dataset, path)
        np.testing.assert_equal(get_initial_tensors(child), parent.load_tensors())
        assert child.licences == parent.card["licences"]
        keys.add(compute_run_identity(child, child.get_metadata("stylegan2")).key)
    other = create_child(dataset, ORACLE / "rosinality16.pt")
    assert len(keys) == 1
    assert compute_run_identity(other, other.get_metadata("stylegan2")).key not in keys
    shutil.copy(ORACLE / "rosinality16.pt", tmp_path)
    with pytest.raises(UserError, match="and 2 pickles"):
        create_child(dataset, tmp_path)


def test_a_project_may_name_a_pickle_that_is_not_fetched_yet(make_dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text("runtime: {}")
    params = {name: {} for name in get_sections()} | {
        "fetch": {"ffhq": {"source": "url", "url": "https://example.invalid/ffhq.pkl", "sha256": "0" * 64}},
        "stylegan2": {"tuned": {"dataset": str(make_dataset()), "init_from": "data/raw/ffhq"}},
        "pairs": {"tuned": {"generator": "models/stylegan2/tuned"}},
        "evaluate": {},
    }
    assert len(validate_params(params).runs) == 3


def test_classes_are_matched_by_name(make_dataset):
    parent = load_parent(ORACLE / "conditional16.pkl").tensors
    tensors = get_initial_tensors(
        create_child(make_dataset(classes=("2", "new")), ORACLE / "conditional16.pkl", conditional=True)
    )
    embedding, class_score = "generator.embedding.kernel", "discriminator.class_score.kernel"
    np.testing.assert_array_equal(tensors[embedding][0], parent[embedding][2])
    np.testing.assert_allclose(tensors[class_score][:, 0], parent[class_score][:, 2], rtol=1e-6)


@pytest.mark.parametrize(("pickle", "conditional"), [("conditional16.pkl", False), ("rosinality16.pt", True)])
def test_conditioning_can_be_added_or_dropped(make_dataset, pickle, conditional):
    child = create_child(make_dataset(classes="ab"), ORACLE / pickle, conditional=conditional)
    kernel = get_initial_tensors(child)["generator.mapping.0.kernel"]
    assert kernel.shape == (16 if conditional else 8, 8)
    np.testing.assert_array_equal(kernel[:8], load_parent(ORACLE / pickle).tensors["generator.mapping.0.kernel"][:8])
