"""CartoonGAN's networks. At `width` 64 and 8 blocks, `Generator` and `Discriminator` are the paper's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.models.cartoongan.dilated import DilatedGenerator, apply_activation, create_conv
from ganline.models.translation.layers import Conv, ConvBlock, ResidualBlock, Sequential, UpConv
from ganline.nn.block import Block
from ganline.nn.fast_convolutions import convolve_optimized
from ganline.nn.functional import add_bias, convert_to_grey, convolve, low_pass_images, pad_images

HIGH_PASS_SIZE, HIGH_PASS_GAIN = 9, 8
POWER_ITERATIONS = 3
HEAD_WIDTH = 64


class Generator(Sequential):
    """From images in −1..1, whose sides are multiples of 4, to the same."""

    def __init__(self, width: int, blocks: int, additive: bool, upsample: str, **kwargs: Any) -> None:
        layers: list[Block] = [ConvBlock([Conv(3, width, 7, reflect=True)], norm=width)]
        for narrow in (width, 2 * width):
            layers.append(ConvBlock([Conv(narrow, 2 * narrow, 3, 2), Conv(2 * narrow, 2 * narrow, 3)], norm=2 * narrow))
        layers += [ResidualBlock(4 * width, reflect=True) for _ in range(blocks)]
        for narrow in (2 * width, width):
            up = UpConv(2 * narrow, narrow, 3, upsample == "repeat")
            layers.append(ConvBlock([up, Conv(narrow, narrow, 3)], norm=narrow))
        super().__init__([*layers, Conv(width, 3, 7, bias=True, reflect=True)], **kwargs)
        self.additive = additive
        self.receptive_field_radius = 24 + 8 * blocks  # apart from the norms' statistics

    def call(self, images: Tensor) -> Tensor:
        output = super().call(images)
        return output + low_pass_images(images) if self.additive else ops.tanh(output)


def create_generator(type: str = "resnet", **arguments: Any) -> Any:
    return (DilatedGenerator if type == "dilated" else Generator)(**arguments)


class Discriminator(Sequential):
    """A logit for each patch, at a quarter of the image's size."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        def create_layer(inputs: int, outputs: int, stride: int = 1, norm: bool = False) -> Block:
            return ConvBlock(
                [Conv(inputs, outputs, 3, stride, bias=not norm)], outputs if norm else 0, negative_slope=0.2
            )

        layers = [
            create_layer(3, width // 2),
            create_layer(width // 2, width, stride=2),
            create_layer(width, 2 * width, norm=True),
            create_layer(2 * width, 2 * width, stride=2),
            create_layer(2 * width, 4 * width, norm=True),
            create_layer(4 * width, 4 * width, norm=True),
            Conv(4 * width, 1, 3, bias=True),
        ]
        super().__init__(layers, **kwargs)


def normalize_spectrally(kernel: Tensor) -> Tensor:
    """Divide by the largest singular value. Power iteration starts from a constant, so there is no state."""
    matrix = ops.reshape(kernel, (-1, kernel.shape[-1]))
    constant, vector = ops.stop_gradient(matrix), ops.ones((kernel.shape[-1], 1))
    for _ in range(POWER_ITERATIONS):
        vector = ops.matmul(ops.transpose(constant), ops.matmul(constant, vector))
        vector = vector * ops.rsqrt(ops.sum(vector * vector))
    return kernel * ops.rsqrt(ops.sum(ops.square(ops.matmul(matrix, vector))))


class HighPassDiscriminator(Block):
    """A logit for each patch of an image's grey detail. It sees edges and texture, and not the palette."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        inner = 3 * width
        shapes = [(1, width, 4, 2), (width, 2 * width), (2 * width, inner, 4, 2), *[(inner, inner)] * 2]
        self.convs = [create_conv(*shape) for shape in (*shapes, (inner, 1))]

    @shard_batch
    def call(self, images: Tensor) -> Tensor:
        grey, radius = convert_to_grey(images), HIGH_PASS_SIZE // 2
        window = np.full((HIGH_PASS_SIZE, 1, 1, 1), 1 / HIGH_PASS_SIZE, np.float32)
        mean = convolve(pad_images(grey, radius, radius, "symmetric"), window, padded=False)
        x = ops.cast((grey - convolve(mean, window.swapaxes(0, 1), padded=False)) * HIGH_PASS_GAIN, self.compute_dtype)
        for index, conv in enumerate(self.convs):
            x = apply_activation(x) if index else x
            x = convolve_optimized(x, normalize_spectrally(conv.kernel), conv.stride)
            x = add_bias(x, conv.bias)
        return ops.cast(x, "float32")


class Discriminators(Block):
    """The pixel discriminator, and small ones on the features of a frozen network.

    Pretrained features distinguish flat colour from photographic texture from the first steps.

    Args:
        width: Scales the channels of the pixel discriminator.
        features: The channels of the VGG features, or 0 for no discriminator on them.
        type: The pixel discriminator's input.
        stage_channels: The channels of each ResNet stage that has a discriminator.
    """

    def __init__(
        self, width: int, features: int, type: str = "colour", stage_channels: Sequence[int] = (), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.of_pixels = (HighPassDiscriminator if type == "high-pass" else Discriminator)(
            width, dtype=self.dtype_policy
        )
        if features:
            narrow = Conv(features, 4 * width, 1, bias=True, std=features**-0.5)
            layers = [
                ConvBlock([conv], negative_slope=0.2) for conv in (narrow, Conv(4 * width, 4 * width, 3, bias=True))
            ]
            self.of_features = Sequential([*layers, Conv(4 * width, 1, 1, bias=True)], dtype=self.dtype_policy)
        self.of_stages = [self._create_head(channels) for channels in stage_channels]

    def _create_head(self, channels: int) -> Sequential:
        convs = create_conv(channels, HEAD_WIDTH, 1), create_conv(HEAD_WIDTH, HEAD_WIDTH)
        layers = [*(ConvBlock([conv], negative_slope=0.2) for conv in convs), create_conv(HEAD_WIDTH, 1, 1, gain=0.3)]
        return Sequential(layers, dtype=self.dtype_policy)
