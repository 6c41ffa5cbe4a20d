"""What the ImageNet networks share."""

from typing import Any

import numpy as np

from ganline.backend.interface import Tensor
from ganline.nn.block import Block
from ganline.nn.fast_convolutions import convolve_optimized
from ganline.nn.functional import add_bias, convert_to_rgb
from ganline.nn.pretrained.weights import Weights

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 2 - 1
IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32) * 2


def standardize_images(images: Tensor) -> Tensor:
    """From −1..1, grey or RGB, to what torchvision's networks were trained on."""
    return (convert_to_rgb(images) - IMAGENET_MEAN) / IMAGENET_STD


def fold_batch_norm(weights: Weights, name: str, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """A batch norm with frozen statistics is a scale and a shift."""
    scale = weights[f"{name}.weight"] / np.sqrt(weights[f"{name}.running_var"] + np.float32(epsilon))
    return scale, weights[f"{name}.bias"] - scale * weights[f"{name}.running_mean"]


class FrozenConv(Block):
    def __init__(self, kernel: np.ndarray, bias: np.ndarray, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = self.create_weight(*kernel.shape, mean=kernel, trainable=False)
        self.bias = self.create_weight(*bias.shape, mean=bias, trainable=False)

    def call(self, x: Tensor, stride: int = 1, padded: bool = True) -> Tensor:
        return add_bias(convolve_optimized(x, self.kernel, stride, "constant" if padded else None), self.bias)


class NormedConv(Block):
    """A convolution and a batch norm whose statistics stay frozen, so images in a batch are independent."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stride = stride
        self.kernel = self.create_weight(size, size, inputs, outputs)
        self.scale = self.create_weight(outputs, trainable=False)
        self.shift = self.create_weight(outputs)

    def load(self, weights: Weights, conv: str, norm: str | None = None) -> None:
        bias = None if norm else weights[f"{conv}.bias"]
        scale, shift = fold_batch_norm(weights, norm, 1e-5) if norm else (np.ones_like(bias), bias)
        self.kernel.assign(weights[f"{conv}.weight"])
        self.scale.assign(scale)
        self.shift.assign(shift)

    def call(self, x: Tensor) -> Tensor:
        return add_bias(convolve_optimized(x, self.kernel * self.scale, self.stride), self.shift)
