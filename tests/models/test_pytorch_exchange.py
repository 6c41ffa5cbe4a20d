"""Importing rosinality's checkpoints, and exporting for NVIDIA's PyTorch code."""

import json
import shutil

import numpy as np
import pytest

from ganline.cli.main import main
from ganline.config.errors import UserError
from ganline.io.model_store import open_model
from ganline.io.pickles import get_arrays, read_pickle
from ganline.io.torch_writer import write_torch_checkpoint
from ganline.models.stylegan2.networks import build_networks
from ganline.models.stylegan2.nvidia_formats import read_network
from ganline.models.stylegan2.nvidia_import import import_pickle
from ganline.models.stylegan2.pytorch_export import export_pytorch
from ganline.nn.block import assign_named_tensors
from tests.helpers import ROOT

ORACLE = ROOT / "tests/oracle"


@pytest.fixture(scope="module")
def rosinality_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rosinality") / "model"
    import_pickle(ORACLE / "rosinality16.pt", directory)
    return open_model(directory)


@pytest.fixture
def state_dict():
    return get_arrays(read_pickle(ORACLE / "rosinality16.pt")["g_ema"])


def import_content(content, directory):
    write_torch_checkpoint(directory / "checkpoint.pt", content)
    import_pickle(directory / "checkpoint.pt", directory / "model")
    return open_model(directory / "model").load_tensors()


def test_a_rosinality_checkpoint_gives_the_reference_images_and_logits(rosinality_model):
    expected, tensors = np.load(ORACLE / "rosinality16.npz"), rosinality_model.load_tensors()
    generator, discriminator = build_networks(rosinality_model.architecture)
    assign_named_tensors(generator, "generator", tensors, "the test")
    assign_named_tensors(discriminator, "discriminator", tensors, "the test")
    np.testing.assert_allclose(generator.synthesize_from_z(expected["z"]), expected["image"], atol=1e-4)
    np.testing.assert_allclose(discriminator(expected["image"]), expected["d_logit"], atol=1e-4)


@pytest.mark.parametrize(("key", "prefix"), [(None, ""), ("g", ""), ("g_ema", "module.")])
def test_a_generators_state_dict_is_enough(rosinality_model, state_dict, tmp_path, key, prefix):
    content = {prefix + name: tensor for name, tensor in state_dict.items()}
    expected = {name: t for name, t in rosinality_model.load_tensors().items() if name.startswith("generator.")}
    np.testing.assert_equal(import_content({key: content} if key else content, tmp_path), expected)


@pytest.mark.parametrize("lr_mlp", [0.01, 1])
def test_a_non_default_lr_mlp_gives_a_warning(state_dict, tmp_path, caplog, lr_mlp):
    import_content(state_dict | {"style.1.weight": state_dict["style.1.weight"] * 0.01 / lr_mlp}, tmp_path)
    assert ("lr_mlp" in caplog.text) == (lr_mlp != 0.01)


def test_latent_avg_is_kept(state_dict, tmp_path):
    tensors = import_content({"g_ema": state_dict, "latent_avg": np.arange(8)}, tmp_path)
    np.testing.assert_array_equal(tensors["generator.w_avg"], np.arange(8))


@pytest.mark.parametrize(
    ("name", "message"),
    [("convs.0.conv.blur.kernel", "resample_filter other than"), ("label_embedding.weight", "label_embedding")],
)
def test_a_modified_rosinality_generator_is_rejected(state_dict, tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        import_content({"g_ema": state_dict | {name: np.ones((4, 4))}}, tmp_path)


def test_an_export_has_the_state_dict_and_arguments_of_nvidias_generator(oracle_model, tmp_path):
    main(["export", str(oracle_model), str(tmp_path / "g.pt"), "--format", "pytorch"])
    exported, original = read_pickle(tmp_path / "g.pt"), read_pickle(ORACLE / "rgb32.pkl")["G_ema"]
    np.testing.assert_equal(get_arrays(exported["state_dict"]), read_network(original).tensors)
    assert exported["init_kwargs"] == {
        **{"z_dim": 32, "c_dim": 0, "w_dim": 32, "img_resolution": 32, "img_channels": 3},
        "mapping_kwargs": {"num_layers": 2},
        "synthesis_kwargs": {"channel_base": 256, "channel_max": 24, "conv_clamp": read_network(original).clamp},
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "stargan"}, "a stylegan2 model is needed"),
        ({"architecture": {"generator": {"widths": [4, 8]}}}, "widths"),
    ],
)
def test_a_model_that_nvidias_code_cannot_build_is_not_exported(oracle_model, tmp_path, change, message):
    model = open_model(shutil.copytree(oracle_model, tmp_path / "model"))
    (model.directory / "card.json").write_text(json.dumps(model.card | change))
    with pytest.raises(UserError, match=message):
        export_pytorch(model.directory, tmp_path / "g.pt")
    assert not (tmp_path / "g.pt").exists()
