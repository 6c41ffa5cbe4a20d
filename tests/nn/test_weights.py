import http.server
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from ganline.config.errors import UserError
from ganline.nn.pretrained.vgg import VGG
from ganline.nn.pretrained.weights import SOURCES, Weights, resolve_weights_file, verify_weights

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["torch_zip.pth", "torch_stream.pth"])
def test_both_of_pytorchs_formats(name):
    """Each is torch.save of `whole = arange(120.).reshape(2, 3, 4, 5)` and `view = whole[1, :, 2].T`."""
    weights, whole = Weights("vgg19", HERE / name), np.arange(120).reshape(2, 3, 4, 5)
    np.testing.assert_array_equal(weights["whole"], whole.transpose(2, 3, 1, 0))
    np.testing.assert_array_equal(weights["view"], whole[1, :, 2].T)


def test_vgg19s_layers_are_found_under_torchvisions_indices(tmp_path):
    indices, tensors = [0, 2, 5, 7, 10, 12, 14, 16, 19, 21, 23, 25], {}
    for index in indices:
        tensors[f"features.{index}.weight"] = np.zeros((3, 3, 3, 3), np.float32)
        tensors[f"features.{index}.bias"] = np.full(3, -index, np.float32)
    safetensors.numpy.save_file(tensors, tmp_path / "vgg19")
    features = VGG(Weights("vgg19", tmp_path / "vgg19"), "conv4_4")(np.zeros((1, 16, 16, 3), np.float32))
    np.testing.assert_array_equal(features["conv4_4"], np.full((1, 2, 2, 3), -25))


def test_a_file_of_another_network_is_refused():
    with pytest.raises(UserError, match=r"has no tensor features\.0\.weight, so it is not vgg16"):
        VGG(Weights("vgg16", resolve_weights_file("resnet18")), "conv1_1")


@pytest.mark.parametrize("name", ["vgg16", "resnet18", "inception-torchvision"])
def test_the_pinned_file_passes_verification_only_as_its_own_network(name):
    path = resolve_weights_file(name)
    verify_weights(name, path)
    for other in SOURCES.keys() - {name}:
        with pytest.raises(UserError, match=f"so it is not {other}"):
            verify_weights(other, path)


def test_a_deeper_variant_is_rejected(tmp_path):
    tensors = safetensors.numpy.load_file(resolve_weights_file("resnet18"))
    tensors["layer1.2.conv1.weight"] = tensors["layer1.1.conv1.weight"]  # as in ResNet-34
    safetensors.numpy.save_file(tensors, tmp_path / "resnet34")
    with pytest.raises(UserError, match=r"extra tensor layer1\.2\.conv1\.weight, so it is not resnet18"):
        Weights("resnet18", tmp_path / "resnet34")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "is not a pickle"),
        (b"version https://git-lfs", "is not a pickle"),
        (pickle.dumps([1, 2]), "has no tensor"),
        (safetensors.numpy.save({"a": np.zeros(99)})[:-1], "truncated"),
        ((HERE / "torch_zip.pth").read_bytes()[:-99], "truncated"),
        ((HERE / "torch_stream.pth").read_bytes()[:-1], "truncated"),
    ],
    ids=range(6),
)
def test_verification_rejects_an_unreadable_file(tmp_path, content, reason):
    (tmp_path / "weights").write_bytes(content)
    with pytest.raises(UserError, match=reason):
        verify_weights("vgg16", tmp_path / "weights")


def test_bfloat16_tensors_are_converted(tmp_path):
    safetensors.numpy.save_file({"bias": np.array([1.5, -2], ml_dtypes.bfloat16)}, tmp_path / "weights")
    np.testing.assert_array_equal(Weights("vgg16", tmp_path / "weights")["bias"], np.float32([1.5, -2]), strict=True)


def test_a_failed_download_names_the_cause_and_the_remedy(tmp_path):
    class NotFoundHandler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(404)

        do_GET = do_HEAD

    with http.server.HTTPServer(("127.0.0.1", 0), NotFoundHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        command = [Path(sys.executable).with_name("ganline"), "fid", HERE, HERE, "--network", "inception-torchvision"]
        result = subprocess.run(command, env=os.environ | hub, capture_output=True, text=True)
        server.shutdown()
    assert result.returncode == 1
    assert result.stderr.startswith("error: The inception-torchvision weights could not be downloaded")
    assert "`weights`" in result.stderr
    assert len(result.stderr.splitlines()) == 1
