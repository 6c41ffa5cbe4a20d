"""Files with the tensors of a pretrained network and random values, which cost as much to run as the real ones."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy

from ganline.nn.pretrained.resnet import STAGE_DEPTHS
from ganline.nn.pretrained.vgg_layers import BLOCK_DEPTHS, count_poolings_before, list_layer_names

# A convolution's name, its norm's name or None if it has a bias, and (outputs, inputs, kernel size).
ConvSpec = tuple[str, str | None, tuple[int, int, int]]
NORM_GAIN = 0.7  # keeps a residual network's activations from growing with its depth


def _list_vgg_convs(network: str) -> Iterator[ConvSpec]:
    inputs = 3
    for index, name in enumerate(list_layer_names(network)):
        outputs = min(64 << count_poolings_before(name), 512)
        yield f"features.{2 * index + count_poolings_before(name)}", None, (outputs, inputs, 3)
        inputs = outputs


def _list_resnet_convs(network: str) -> Iterator[ConvSpec]:
    yield "conv1", "bn1", (inputs := 64, 3, 7)
    for stage, depth in enumerate(STAGE_DEPTHS[network]):
        width = 64 << stage
        for unit in (f"layer{stage + 1}.{index}" for index in range(depth)):
            basic = [(width, inputs, 3), (width, width, 3)]
            shapes = basic if network == "resnet18" else [(width, inputs, 1), (width, width, 3), (4 * width, width, 1)]
            yield from ((f"{unit}.conv{n}", f"{unit}.bn{n}", shape) for n, shape in enumerate(shapes, 1))
            if (outputs := shapes[-1][0]) != inputs:
                yield f"{unit}.downsample.0", f"{unit}.downsample.1", (outputs, inputs, 1)
            inputs = outputs


def write_random_weights(network: str, path: Path) -> None:
    """Write a safetensors file of the VGG or ResNet named `network`. Every call writes the same values."""
    rng, tensors = np.random.default_rng(0), {}
    list_convs = _list_vgg_convs if network in BLOCK_DEPTHS else _list_resnet_convs
    for conv, norm, (outputs, inputs, size) in list_convs(network):
        kernel = rng.standard_normal((outputs, inputs, size, size), np.float32)
        tensors[f"{conv}.weight"] = kernel * (2 / kernel[0].size) ** 0.5
        constants = {"weight": NORM_GAIN, "running_mean": 0, "running_var": 1} if norm else {}
        for name, value in (constants | {"bias": 0}).items():
            tensors[f"{norm or conv}.{name}"] = np.full(outputs, value, np.float32)
    safetensors.numpy.save_file(tensors, path)
