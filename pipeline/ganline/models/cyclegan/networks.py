"""CycleGAN's ResNet generator and 70×70 patch discriminator."""

from typing import Any

from ganline.backend.interface import Tensor, ops
from ganline.models.translation.layers import Conv, ConvBlock, ResidualBlock, Sequential, UpConv
from ganline.models.two_domain.networks import apply_with_channels
from ganline.nn.block import Block


class Generator(Sequential):
    """Maps images in −1..1, whose sides are multiples of 4, to images of the same shape."""

    size_multiple = 4

    def __init__(self, width: int, blocks: int, channels: int = 3, **kwargs: Any) -> None:
        layers: list[Block] = [ConvBlock([Conv(channels, width, 7, reflect=True)], norm=width)]
        layers += [ConvBlock([Conv(n, 2 * n, 3, 2)], norm=2 * n) for n in (width, 2 * width)]
        layers += [ResidualBlock(4 * width, reflect=True) for _ in range(blocks)]
        layers += [ConvBlock([UpConv(2 * n, n, 3)], norm=n) for n in (2 * width, width)]
        super().__init__([*layers, Conv(width, channels, 7, bias=True, reflect=True)], **kwargs)
        self.channels = channels
        self.receptive_field_radius = 16 + 8 * blocks  # apart from the instance norms' statistics

    def call(self, images: Tensor) -> Tensor:
        return ops.tanh(apply_with_channels(super().call, images, self.channels))


class Discriminator(Sequential):
    """One logit for each patch, at an eighth of the image's size."""

    def __init__(self, width: int, channels: int, **kwargs: Any) -> None:
        layers: list[Block] = [ConvBlock([Conv(channels, width, 4, 2, bias=True)], negative_slope=0.2)]
        for n, stride in ((width, 2), (2 * width, 2), (4 * width, 1)):
            layers.append(ConvBlock([Conv(n, 2 * n, 4, stride)], 2 * n, negative_slope=0.2))
        super().__init__([*layers, Conv(8 * width, 1, 4, bias=True)], **kwargs)
