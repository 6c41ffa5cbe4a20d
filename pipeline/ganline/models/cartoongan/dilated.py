"""The default generator. It has no stride and no normalisation, so moving the photo moves the result exactly.

Video therefore does not flicker, and tiles are exact. A strided network needs a consistency loss for that, which blurs.
"""

from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.models.cartoongan.outlines import OUTLINE_RADIUS, add_outlines
from ganline.models.translation.layers import Conv
from ganline.nn.block import Block
from ganline.nn.functional import add_bias, convolve

NEGATIVE_SLOPE = 0.2
MAX_DILATION = 8
# From changes of (Y, Cb, Cr) in −1..1 to RGB. Chroma can move by at most 54 levels.
CHANGE_TO_RGB = np.array([[2], [0.3], [0.3]], np.float32) * np.array(
    [[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32
)


def create_conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.0) -> Conv:
    """A convolution with a bias, at `gain` times He's initial scale."""
    return Conv(inputs, outputs, size, stride, bias=True, std=gain * (2 / (inputs * size * size)) ** 0.5)


def apply_activation(x: Tensor) -> Tensor:
    return ops.leaky_relu(x, NEGATIVE_SLOPE)


class DilatedGenerator(Block):
    """From images in −1..1, of any size, to the same."""

    size_multiple = 1

    def __init__(self, width: int, blocks: int, outline_strength: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.outline_strength = outline_strength
        self.dilations = tuple(min(2**index, 2 ** (blocks - 1 - index), MAX_DILATION) for index in range(blocks))
        self.receptive_field_radius = max(sum(self.dilations) + 2, OUTLINE_RADIUS)
        self.stem, self.head = create_conv(3, width), create_conv(width, 3, gain=0.05)
        self.convs = [create_conv(width, width, gain=0.5) for _ in range(blocks)]

    @shard_batch
    def compute_colours(self, images: Tensor) -> Tensor:
        """The result before its outlines."""
        x = apply_activation(self.stem(ops.cast(images, self.compute_dtype)))
        for conv, dilation in zip(self.convs, self.dilations, strict=True):
            if dilation == 1:
                change = conv(x)
            else:
                change = add_bias(
                    ops.conv(x, ops.cast(conv.kernel, x.dtype), 1, "same", dilation_rate=dilation), conv.bias
                )
            x = x + apply_activation(change)
        return images + convolve(ops.tanh(ops.cast(self.head(x), "float32")), CHANGE_TO_RGB[None, None])

    def call(self, images: Tensor) -> Tensor:
        return add_outlines(self.compute_colours(images), images, self.outline_strength)
