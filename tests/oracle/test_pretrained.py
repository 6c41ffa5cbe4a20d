"""These download the real weights on their first run."""

from pathlib import Path

import numpy as np
import pytest

from ganline.backend.interface import compile_function
from ganline.nn.pretrained.dinov2 import DINOv2
from ganline.nn.pretrained.efficientnet import EfficientNet
from ganline.nn.pretrained.inception import Inception
from ganline.nn.pretrained.resnet import ResNet
from ganline.nn.pretrained.vgg import VGG, compute_lpips_distance, compute_lpips_embedding
from ganline.nn.pretrained.weights import Weights, resolve_weights_file

pytestmark = pytest.mark.both_backends
EXPECTED = np.load(Path(__file__).with_name("pretrained.npz"))


def make_pattern(count, size):
    i, y, x, c = np.indices((count, size, size, 3))
    return ((x * (3 + i) + y * (5 + c) + ((x * y) >> (4 + i))) % 256).astype(np.float32) / 127.5 - 1


def assert_matches(actual, key):
    np.testing.assert_allclose(actual, EXPECTED[key], rtol=0, atol=1e-4 * np.abs(EXPECTED[key]).max())


def test_inception():
    network = Inception(Weights("inception-torchvision"))
    assert_matches(compile_function(network, [network])(make_pattern(2, 299)), "inception_v3_tv_pooled")


def test_inception_2015_graph():
    network = Inception(Weights("inception-2015", resolve_weights_file("inception-torchvision")))
    expected = np.load(Path(__file__).with_name("inception_2015.npy"))
    np.testing.assert_allclose(
        compile_function(network, [network])(make_pattern(2, 299)), expected, atol=1e-4 * expected.max()
    )


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_resnet(name):
    network = ResNet(name)
    network.load(Weights(name))
    assert_matches(compile_function(network, [network])(make_pattern(2, 224)), f"{name}_pooled")


def test_efficientnet():
    network, expected = EfficientNet(), np.load(Path(__file__).with_name("efficientnet_b0.npy"))
    network.load(Weights("efficientnet-b0"))
    np.testing.assert_allclose(
        compile_function(network, [network])(make_pattern(2, 224)), expected, atol=1e-4 * expected.max()
    )


def test_dinov2():
    network, expected = DINOv2(Weights("dinov2-small")), np.load(Path(__file__).with_name("dinov2_small.npy"))
    np.testing.assert_allclose(
        compile_function(network, [network])(make_pattern(2, 224)), expected, atol=1e-4 * expected.max()
    )


def test_vgg_and_lpips():
    vgg = VGG(Weights("vgg16"), "conv5_3")
    images = make_pattern(4, 64)
    assert_matches(compile_function(lambda x: vgg(x)["conv4_3"], [vgg])(images[:1]), "vgg16_conv4_3_before_relu")
    lpips = compile_function(
        lambda a, b: compute_lpips_distance(compute_lpips_embedding(vgg(a)), compute_lpips_embedding(vgg(b))), [vgg]
    )
    assert_matches(lpips(images[:3], images[1:]), "lpips_vgg")
