"""DiscoGAN's encoder-decoder generator and its discriminator, both with batch normalization."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.models.discogan.config import TOTAL_STRIDE
from ganline.models.translation.layers import Conv, UpConv
from ganline.models.two_domain.networks import apply_with_channels
from ganline.nn.block import Block
from ganline.nn.functional import convolve

BatchStatistics = dict["BatchNorm", tuple[Tensor, Tensor]]  # the mean and the variance of each norm's latest input
_batch_statistics: ContextVar[BatchStatistics | None] = ContextVar("batch_statistics", default=None)


@contextmanager
def use_batch_statistics() -> Iterator[BatchStatistics]:
    """Inside the block, each norm uses the statistics of its input, and records them in the yielded dict."""
    statistics: BatchStatistics = {}
    token = _batch_statistics.set(statistics)
    try:
        yield statistics
    finally:
        _batch_statistics.reset(token)


class BatchNorm(Block):
    """Outside `use_batch_statistics` it uses the stored statistics, so a result does not depend on its batch."""

    def __init__(self, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale, self.shift = self.create_weight(channels, mean=1.0), self.create_weight(channels)
        self.mean = self.create_weight(channels, trainable=False)
        self.variance = self.create_weight(channels, mean=1.0, trainable=False)

    def call(self, x: Tensor) -> Tensor:
        values, statistics = ops.cast(x, "float32"), _batch_statistics.get()
        mean = self.mean if statistics is None else ops.mean(values, (0, 1, 2))
        centred, variance = values - mean, self.variance
        if statistics is not None:
            variance = ops.mean(ops.square(centred), (0, 1, 2))
            statistics[self] = mean, variance
        return ops.cast(centred * (self.scale * ops.rsqrt(variance + 1e-5)) + self.shift, x.dtype)


class NormalizedConv(Block):
    """A convolution, optionally a batch norm of `norm` channels, and a (leaky) ReLU."""

    def __init__(self, conv: Block, norm: int, negative_slope: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.conv, self.negative_slope = conv, negative_slope
        self.norm = BatchNorm(norm) if norm else None

    @shard_batch
    def _convolve(self, x: Tensor) -> Tensor:
        return self.conv(x)

    def call(self, x: Tensor) -> Tensor:
        x = self._convolve(x)
        return ops.leaky_relu(x if self.norm is None else self.norm(x), self.negative_slope)


def _create_encoder(channels: int, width: int) -> list[Block]:
    layers: list[Block] = [NormalizedConv(Conv(channels, width, 4, 2), 0, 0.2)]
    return layers + [NormalizedConv(Conv(n, 2 * n, 4, 2), 2 * n, 0.2) for n in (width, 2 * width, 4 * width)]


class Generator(Block):
    """Maps images in −1..1, whose sides are multiples of 16, to images of the same shape."""

    size_multiple = TOTAL_STRIDE
    receptive_field_radius = 3 * TOTAL_STRIDE
    uses_border = True  # the zero padding is its only source of position, so inputs must not be padded further

    def __init__(self, width: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.channels = channels
        decoder = [NormalizedConv(UpConv(2 * n, n, 4), n, 0.0) for n in (4 * width, 2 * width, width)]
        self.layers = [*_create_encoder(channels, width), *decoder, UpConv(width, channels, 4)]

    def _translate(self, images: Tensor) -> Tensor:
        x = ops.cast(images, self.compute_dtype)
        for layer in self.layers:
            x = layer(x)
        return ops.tanh(ops.cast(x, "float32") / 2)  # a sigmoid, scaled to −1..1

    def call(self, images: Tensor) -> Tensor:
        return apply_with_channels(self._translate, images, self.channels)


class Discriminator(Block):
    def __init__(self, width: int, channels: int, head_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.layers = _create_encoder(channels, width)
        self.head = self.create_weight(head_size, head_size, 8 * width, 1, std=0.02)

    def call(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the logits, and the batch mean of each feature map but the first."""
        x, feature_means = ops.cast(images, self.compute_dtype), []
        for layer in self.layers:
            x = layer(x)
            feature_means.append(ops.mean(ops.cast(x, "float32"), axis=0))
        return ops.cast(convolve(x, self.head, padded=False), "float32"), feature_means[1:]
