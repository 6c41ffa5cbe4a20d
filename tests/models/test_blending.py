import re

import numpy as np
import pytest

from ganline.cli.main import main
from ganline.config.errors import UserError
from ganline.io.model_store import open_model, save_model
from ganline.models.stylegan2.blending import blend_models
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.models.stylegan2.nvidia_import import import_pickle
from tests.helpers import ROOT


@pytest.fixture(scope="module")
def child_model(oracle_model, tmp_path_factory):
    """The oracle model with 1 added to every weight."""
    parent, directory = open_model(oracle_model), tmp_path_factory.mktemp("child") / "model"
    tensors = {name: tensor + 1 for name, tensor in parent.load_tensors().items()}
    data = {"dataset": {"made": {"faces": "anime"}, "licences": ["CC0"]}}
    save_model(directory, "stylegan2", tensors, architecture=parent.architecture, settings={}, data=data, licences=[])
    return directory


@pytest.mark.parametrize(
    ("from_size", "weight", "blended_pattern"),
    [(16, 1, r"(ups\.[12]|convs\.[23]|to_images\.[23])\."), (4, 0.25, "constant|ups|convs|to_images")],
)
def test_only_the_blocks_from_the_given_size_change(
    oracle_model, child_model, tmp_path, from_size, weight, blended_pattern
):
    paths = map(str, (oracle_model, child_model, tmp_path / "blend"))
    main(["blend", *paths, f"--from-size={from_size}", f"--weight={weight}"])
    base_tensors, gan = open_model(oracle_model).load_tensors(), StyleGAN2(tmp_path / "blend")
    for name, tensor in gan.model.load_tensors().items():
        offset = weight if re.match(blended_pattern, name.removeprefix("generator.")) else 0
        np.testing.assert_allclose(tensor, base_tensors[name] + offset, atol=1e-6, err_msg=name)


def test_the_card_has_the_base_crop_and_all_licences(oracle_model, child_model, tmp_path):
    blend_models(oracle_model, child_model, tmp_path / "a", 8)
    blend_models(child_model, oracle_model, tmp_path / "b", 8)
    assert [open_model(tmp_path / name).faces for name in "ab"] == ["unknown", "anime"]
    assert open_model(tmp_path / "a").card["licences"] == ["CC0", *open_model(oracle_model).card["licences"]]


@pytest.mark.parametrize(
    ("from_size", "weight", "message"),
    [(64, 1, "one of 4, 8, 16, 32, not 64"), (8, 1.5, "between 0 and 1"), (8, float("nan"), "between 0 and 1")],
)
def test_invalid_arguments_are_rejected(oracle_model, tmp_path, from_size, weight, message):
    with pytest.raises(UserError, match=message):
        blend_models(oracle_model, oracle_model, tmp_path / "blend", from_size, weight)


def test_different_architectures_are_rejected(oracle_model, tmp_path):
    import_pickle(ROOT / "tests/oracle/rosinality16.pt", tmp_path / "other")
    with pytest.raises(UserError, match="fine-tuned from it"):
        blend_models(oracle_model, tmp_path / "other", tmp_path / "blend", 8)
