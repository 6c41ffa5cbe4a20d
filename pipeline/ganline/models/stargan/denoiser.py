"""The default recipe's network: a U-Net that corrects the Gaussian prior's estimate of a noisy face."""

import itertools
from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.models.stargan.prior import GaussianPrior
from ganline.models.translation.layers import Conv
from ganline.nn.block import Block

MIN_MAP_SIZE = 4
ERROR_SCALE = 0.3  # the prior's typical error at a sigma of 1; it grows about as the root of sigma
SIGMA_FREQUENCIES = np.array([0.5, 1, 2], np.float32)


def _create_conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, gain: float = 1.0) -> Conv:
    return Conv(inputs, outputs, size, stride, bias=True, std=gain * (inputs * size * size) ** -0.5)


def _shuffle_pixels(x: Tensor) -> Tensor:
    """Double the size, from four times the channels."""
    size, channels = x.shape[1], x.shape[3] // 4
    x = ops.transpose(ops.reshape(x, (-1, size, size, 2, 2 * channels)), (0, 1, 3, 2, 4))
    return ops.reshape(x, (-1, 2 * size, 2 * size, channels))


class ModulatedBlock(Block):
    """A residual block whose hidden channels are scaled and shifted by the class and the noise level."""

    def __init__(self, channels: int, style_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first, self.second = _create_conv(channels, channels), _create_conv(channels, channels, 1, gain=0.5)
        self.style = self.create_weight(style_dim, 2 * channels, std=0.3 * style_dim**-0.5)

    def call(self, x: Tensor, style: Tensor) -> Tensor:
        scale, shift = ops.split(ops.cast(ops.matmul(style, self.style), x.dtype)[:, None, None], 2, axis=3)
        return x + self.second(ops.leaky_relu(self.first(x) * (1 + scale) + shift, 0.1))


class Denoiser(Block):
    """The label `classes` stands for any class."""

    def __init__(self, size: int, channels: int, classes: int, width: int, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes, self.prior = classes, GaussianPrior(size, channels, classes, rank)
        sizes = [size // 2, size // 4]
        while sizes[-1] % 2 == 0 and sizes[-1] // 2 >= MIN_MAP_SIZE:
            sizes.append(sizes[-1] // 2)
        widths, style_dim = [width * min(index + 1, 4) for index in range(len(sizes))], 2 * width
        self.embedding = self.create_weight(classes + 1 + 2 * len(SIGMA_FREQUENCIES), style_dim, std=0.5)
        self.stem, self.head = _create_conv(2 * channels, width, 4, 2), _create_conv(width, 4 * channels, gain=0.02)
        pairs = list(itertools.pairwise(widths))
        self.down = [_create_conv(narrow, wide, 2, 2) for narrow, wide in pairs]
        self.positions = [self.create_weight(s, s, w, std=0.1) for s, w in zip(sizes[1:], widths[1:], strict=True)]
        self.encoder = [ModulatedBlock(wide, style_dim) for _, wide in pairs]
        self.summary = self.create_weight(widths[-1], style_dim, std=widths[-1] ** -0.5)
        self.middle = ModulatedBlock(widths[-1], style_dim)
        self.up = [_create_conv(wide, 4 * narrow, 1, gain=0.5) for narrow, wide in pairs]
        self.decoder = [ModulatedBlock(narrow, style_dim) for narrow, _ in pairs]

    @shard_batch
    def call(self, noisy: Tensor, labels: Tensor, sigmas: Tensor) -> Tensor:
        """Estimate the standardized images under Gaussian noise whose standard deviations are `sigmas`, (n, 1)."""
        one_hot_labels, angles = ops.one_hot(labels, self.classes + 1), ops.log(sigmas) * SIGMA_FREQUENCIES
        estimate, levels = self.prior(noisy, one_hot_labels, sigmas), sigmas[..., None, None]
        embedded = ops.matmul(
            ops.concatenate([2 * one_hot_labels, ops.sin(angles), ops.cos(angles)], 1), self.embedding
        )
        x = ops.concatenate([estimate, (noisy - estimate) / levels], axis=3)
        x, style, skips = self.stem(ops.cast(x, self.compute_dtype)), ops.silu(embedded), []
        for conv, position, block in zip(self.down, self.positions, self.encoder, strict=True):
            skips.append(x)
            x = block(conv(ops.leaky_relu(x, 0.5)) + ops.cast(position, x.dtype), style)
        style = ops.silu(embedded + ops.matmul(ops.mean(ops.cast(x, "float32"), (1, 2)), self.summary))
        x = self.middle(x, style)
        for conv, block in zip(reversed(self.up), reversed(self.decoder), strict=True):
            x = block(_shuffle_pixels(conv(x)) + skips.pop(), style)
        return estimate + ERROR_SCALE * ops.sqrt(levels) * ops.cast(_shuffle_pixels(self.head(x)), "float32")
