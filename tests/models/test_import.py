"""Importing NVIDIA's pickles. Those in the TensorFlow format are built here from the oracle's weights."""

import lzma
import pickle
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from ganline.backend.interface import compile_function
from ganline.config.errors import UserError
from ganline.io.model_store import open_model
from ganline.io.pickles import read_pickle
from ganline.models.stylegan2 import nvidia_import
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.models.stylegan2.nvidia_import import import_pickle

ORACLE_PICKLE = Path(__file__).parents[1] / "oracle/rgb32.pkl"
EXPECTED = np.load(Path(__file__).parents[1] / "oracle/rgb32.npz")


class Network:
    __module__ = "dnnlib.tflib.network"

    def __init__(self, variables, components=(), **options):
        self.version, self.static_kwargs, self.components = 4, options, dict(components)
        self.variables, self.build_module_src = list(variables.items()), "raise SystemExit"


def create_tensorflow_networks(tensors, levels, mapping_layers, **options):
    """Return (G, D, Gs) from a model's tensors. Kernels are (h, w, in, out) there too."""

    def convert_layer(scope, layer):
        variables = {"weight": tensors[f"{layer}.kernel"], "bias": tensors.get(f"{layer}.bias")}
        return {f"{scope}/{name}": value for name, value in variables.items() if value is not None}

    def convert_modulated_layer(scope, layer, noise=None):
        variables = convert_layer(scope, layer)
        variables[f"{scope}/mod_weight"] = tensors[f"{layer}.affine.kernel"]
        variables[f"{scope}/mod_bias"] = tensors[f"{layer}.affine.bias"] - 1
        if noise is not None:
            variables[f"{scope}/noise_strength"] = np.float32(tensors[f"{layer}.noise_strength"])
            variables[f"noise{noise}"] = tensors[f"{layer}.fixed_noise"][None, None]
        return variables

    mapping, synthesis = {}, {"4x4/Const/const": tensors["generator.constant"].transpose(2, 0, 1)[None]}
    for index in range(mapping_layers):
        mapping |= convert_layer(f"Dense{index}", f"generator.mapping.{index}")
    d = convert_layer("4x4/Conv", "discriminator.conv") | convert_layer("4x4/Dense0", "discriminator.dense")
    dense = d["4x4/Dense0/weight"]
    d["4x4/Dense0/weight"] = dense.reshape(4, 4, -1, dense.shape[1]).transpose(2, 0, 1, 3).reshape(dense.shape)
    for level in range(levels):
        block = f"{4 << level}x{4 << level}"
        synthesis |= convert_modulated_layer(
            f"{block}/Conv1" if level else "4x4/Conv", f"generator.convs.{level}", 2 * level
        )
        synthesis |= convert_modulated_layer(f"{block}/ToRGB", f"generator.to_images.{level}")
        if level:
            synthesis |= convert_modulated_layer(f"{block}/Conv0_up", f"generator.ups.{level - 1}", 2 * level - 1)
            synthesis[f"{block}/Conv0_up/weight"] = synthesis[f"{block}/Conv0_up/weight"][::-1, ::-1]
            for scope, layer in (("Conv0", "conv"), ("Conv1_down", "down"), ("Skip", "skip")):
                d |= convert_layer(f"{block}/{scope}", f"discriminator.blocks.{levels - 1 - level}.{layer}")
    d |= convert_layer(f"{block}/FromRGB", "discriminator.from_image") | convert_layer("Output", "discriminator.score")
    components = {"synthesis": Network(synthesis), "mapping": Network(mapping)}
    ema_generator = Network({"lod": np.float32(0), "dlatent_avg": tensors["generator.w_avg"]}, components, **options)
    return Network({}), Network(d), ema_generator


def write_pickle(networks, path, protocol=4):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("dnnlib", "dnnlib.tflib", "dnnlib.tflib.network"):
            patch.setitem(sys.modules, name, types.SimpleNamespace(Network=Network))
        path.write_bytes(pickle.dumps(networks, protocol))
    return path


@pytest.fixture
def tensors(oracle_model):
    return open_model(oracle_model, "stylegan2").load_tensors()


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_a_tensorflow_pickle_generates_the_oracles_images(tensors, tmp_path, protocol):
    import_pickle(
        write_pickle(create_tensorflow_networks(tensors, 4, 2), tmp_path / "n.pkl", protocol), tmp_path / "model"
    )
    gan = StyleGAN2(tmp_path / "model")
    images = compile_function(gan.generator.synthesize_from_z, [gan.generator])(EXPECTED["z"])
    np.testing.assert_allclose(images, EXPECTED["image"], atol=1e-4 * np.abs(EXPECTED["image"]).max())
    assert_tensors_match(gan.model.load_tensors(), tensors)


@pytest.mark.parametrize(
    ("options", "variable", "reason"),
    [
        ({"label_size": 10}, "LabelConcat/weight", "has LabelConcat"),
        ({}, "ToRGB_lod3/weight", "is a progressively grown network"),
        ({}, "8x8/Skip/weight", "extra tensor synthesis.b8.skip.weight"),
        ({"nonlinearity": "relu"}, None, "has nonlinearity='relu'"),
        ({"resample_kernel": [1, 2, 1]}, None, "has a resample_kernel other than"),
    ],
)
def test_an_unsupported_tensorflow_option_is_named(tensors, tmp_path, options, variable, reason):
    networks = create_tensorflow_networks(tensors, 4, 2, **options)
    networks[2].components["synthesis"].variables += [(variable, np.ones(3))] if variable else []
    with pytest.raises(UserError, match=reason):
        import_pickle(write_pickle(networks, tmp_path / "n.pkl"), tmp_path / "model")


def import_tensors(path):
    import_pickle(path, path.with_name("model"))
    return open_model(path.with_name("model")).load_tensors()


def assert_tensors_match(actual, expected, prefix=""):
    assert actual.keys() == {name for name in expected if name.startswith(prefix)}
    for name, tensor in actual.items():
        np.testing.assert_allclose(tensor, expected[name], rtol=1e-6, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("wrap", [lambda g: g, lambda g: [g], lambda g: {"Gs": g}], ids=["bare", "list", "dict"])
def test_a_tensorflow_generator_is_imported_without_a_discriminator(tensors, tmp_path, wrap):
    path = write_pickle(wrap(create_tensorflow_networks(tensors, 4, 2)[2]), tmp_path / "n.pkl")
    assert_tensors_match(import_tensors(path), tensors, "generator.")


def test_a_compressed_pickle_gives_the_same_model(tensors, tmp_path):
    (tmp_path / "n.pkl.xz").write_bytes(lzma.compress(ORACLE_PICKLE.read_bytes(), preset=0))
    assert_tensors_match(import_tensors(tmp_path / "n.pkl.xz"), tensors)


def test_tensorflows_mapping_lrmul_is_applied(tensors, tmp_path):
    scaled = {name: tensor / 50 if ".mapping." in name else tensor for name, tensor in tensors.items()}
    path = write_pickle(create_tensorflow_networks(scaled, 4, 2, mapping_lrmul=0.5), tmp_path / "n.pkl")
    assert_tensors_match(import_tensors(path), tensors)


def test_tensorflows_use_noise_is_applied(tensors, tmp_path):
    path = write_pickle(create_tensorflow_networks(tensors, 4, 2, use_noise=False), tmp_path / "n.pkl")
    strengths = [tensor for name, tensor in import_tensors(path).items() if name.endswith("noise_strength")]
    assert strengths == [0] * 7


@pytest.fixture
def pytorch_content(monkeypatch):
    """The oracle's unpickled content. `import_pickle` reads it, with a test's edits, for any path."""
    content = read_pickle(ORACLE_PICKLE)
    monkeypatch.setattr(nvidia_import, "read_pickle", lambda _: content)
    return content


def get_module_state(module, path):
    state = module.arguments[0]["state"]
    return get_module_state(state["_modules"][path[0]], path[1:]) if path else state


@pytest.mark.parametrize("key", ["G_ema", "G"])
def test_a_pytorch_generator_is_imported_without_a_discriminator(tensors, pytorch_content, tmp_path, key):
    generator = pytorch_content["G_ema"]
    pytorch_content.clear()
    pytorch_content[key] = generator
    assert_tensors_match(import_tensors(tmp_path / "n.pkl"), tensors, "generator.")


def test_pytorchs_lr_multiplier_is_applied(tensors, pytorch_content, tmp_path):
    get_module_state(pytorch_content["G_ema"], ["mapping", "fc1"])["bias_gain"] = 1
    scaled = {name: tensor * 100 for name, tensor in tensors.items() if ".mapping.1." in name}
    assert_tensors_match(import_tensors(tmp_path / "n.pkl"), tensors | scaled)


def test_a_pytorch_layer_without_noise_gets_strength_zero(tensors, pytorch_content, tmp_path):
    state = get_module_state(pytorch_content["G_ema"], ["synthesis", "b8", "conv0"])
    del state["_parameters"]["noise_strength"], state["_buffers"]["noise_const"]
    imported = import_tensors(tmp_path / "n.pkl")
    assert imported["generator.ups.0.noise_strength"] == 0
    assert imported["generator.ups.0.fixed_noise"].std() == pytest.approx(1, abs=0.3)


def test_a_missing_w_avg_is_estimated(oracle_model, pytorch_content, tmp_path):
    del get_module_state(pytorch_content["G_ema"], ["mapping"])["_buffers"]["w_avg"]
    expected = StyleGAN2(oracle_model).sample_w(10_000).mean(axis=0)
    np.testing.assert_allclose(import_tensors(tmp_path / "n.pkl")["generator.w_avg"], expected, atol=1e-4)


@pytest.mark.parametrize("path", [["mapping", "fc0"], ["synthesis", "b16", "conv1"]])
def test_a_pytorch_activation_is_rejected_by_name(pytorch_content, tmp_path, path):
    get_module_state(pytorch_content["G_ema"], path)["activation"] = "swish"
    with pytest.raises(UserError, match=f"{'.'.join(path)}.activation='swish'"):
        import_tensors(tmp_path / "n.pkl")


def test_a_pytorch_filter_is_rejected_by_name(pytorch_content, tmp_path):
    buffers = get_module_state(pytorch_content["G_ema"], ["synthesis", "b8"])["_buffers"]
    buffers["resample_filter"] = buffers["resample_filter"]._replace(strides=(0, 0))  # a box filter
    with pytest.raises(UserError, match="has a resample_filter other than"):
        import_tensors(tmp_path / "n.pkl")


def test_an_unsupported_discriminator_is_omitted(tensors, pytorch_content, tmp_path, caplog):
    get_module_state(pytorch_content["D"], ["b8", "conv0"])["activation"] = "relu"
    assert_tensors_match(import_tensors(tmp_path / "n.pkl"), tensors, "generator.")
    assert "discriminator is omitted, because it has b8.conv0.activation='relu'" in caplog.text


@pytest.mark.parametrize("content", [{"seeds": [1]}, np.zeros(3), [], (1, 2, 3), None], ids=repr)
def test_a_valid_pickle_of_something_else_is_not_called_damaged(tmp_path, content):
    with pytest.raises(UserError, match="it is not a StyleGAN2"):
        import_tensors(write_pickle(content, tmp_path / "n.pkl"))
