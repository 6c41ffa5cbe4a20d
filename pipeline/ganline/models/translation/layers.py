"""The layers that the image-to-image models share."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ganline.backend.interface import Tensor, disable_sharding, ops, shard_batch
from ganline.nn.block import Block
from ganline.nn.fast_convolutions import convolve_optimized
from ganline.nn.functional import add_bias, convolve_transposed


class Conv(Block):
    """A convolution that keeps the size, or divides it by `stride`."""

    def __init__(
        self,
        input_channels: int,
        output_channels: int,
        size: int | tuple[int, int],
        stride: int = 1,
        bias: bool = False,
        reflect: bool = False,
        std: float = 0.02,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.stride, self.reflect = stride, reflect
        self.kernel = self.create_weight(
            *((size, size) if isinstance(size, int) else size), input_channels, output_channels, std=std
        )
        self.bias = self.create_weight(output_channels) if bias else None

    def call(self, x: Tensor) -> Tensor:
        x = convolve_optimized(x, self.kernel, self.stride, "reflect" if self.reflect else "constant")
        return x if self.bias is None else add_bias(x, self.bias)


class UpConv(Block):
    """A transposed convolution that doubles the size.

    With `repeat` it equals repeating each pixel and then convolving, which avoids checkerboard artefacts.
    """

    def __init__(
        self, input_channels: int, output_channels: int, size: int, repeat: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.repeat = repeat
        self.kernel = self.create_weight(size, size, output_channels, input_channels, std=0.02)

    def call(self, x: Tensor) -> Tensor:
        kernel = self.kernel
        if self.repeat:  # the repeat is a 2×2 box filter, which is cheaper to apply to the kernel
            kernel = ops.pad(kernel, [[1, 1], [1, 1], [0, 0], [0, 0]])
            kernel = kernel[1:] + kernel[:-1]
            kernel = kernel[:, 1:] + kernel[:, :-1]
        return convolve_transposed(x, kernel)


Statistics = dict[str, tuple[Tensor, Tensor]]  # each norm's mean and variance, by the layer's name
_shared_statistics: ContextVar[Statistics | None] = ContextVar("shared_statistics", default=None)


@contextmanager
def share_statistics(statistics: Statistics) -> Iterator[None]:
    """Inside the block, a batch is tiles of one image. Norms read `statistics`, and add missing entries."""
    token = _shared_statistics.set(statistics)
    try:
        with disable_sharding():
            yield
    finally:
        _shared_statistics.reset(token)


class InstanceNorm(Block):
    """Normalizes by each image's own statistics, so training and inference are identical."""

    def __init__(self, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = self.create_weight(channels, mean=1.0)
        self.shift = self.create_weight(channels)

    def call(self, x: Tensor) -> Tensor:
        shared = _shared_statistics.get()
        if shared and self.name in shared:
            mean, variance = shared[self.name]
            centred = x - mean
        else:
            axes = (1, 2) if shared is None else (0, 1, 2)
            mean = ops.mean(x, axes, keepdims=True)
            centred = x - mean
            variance = ops.mean(ops.cast(ops.square(centred), "float32"), axes, keepdims=True)
            if shared is not None:
                shared[self.name] = mean, variance
        return add_bias(centred * ops.cast(self.scale * ops.rsqrt(variance + 1e-5), x.dtype), self.shift)


def has_instance_norm(network: Block) -> bool:
    return any(isinstance(layer, InstanceNorm) for layer in network._flatten_layers())


class ConvBlock(Block):
    """Consecutive convolutions, then optionally an instance norm and a (leaky) ReLU."""

    def __init__(self, convs: list[Block], norm: int = 0, negative_slope: float | None = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.convs, self.negative_slope = convs, negative_slope
        self.norm = InstanceNorm(norm) if norm else None

    def call(self, x: Tensor) -> Tensor:
        for conv in self.convs:
            x = conv(x)
        if self.norm is not None:
            x = self.norm(x)
        if self.negative_slope is None:
            return x
        return ops.leaky_relu(x, self.negative_slope) if self.negative_slope else ops.relu(x)


class ResidualBlock(Block):
    """Convolution, norm, ReLU, convolution, norm, sum. `separable` makes each 3×3 a 3×1 then a 1×3."""

    def __init__(self, channels: int, separable: bool = False, reflect: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        sizes = [(3, 1), (1, 3)] if separable else [(3, 3)]
        self.first, self.second = (
            ConvBlock([Conv(channels, channels, size, reflect=reflect) for size in sizes], channels, negative_slope)
            for negative_slope in (0.0, None)
        )

    def call(self, x: Tensor, style: Tensor | None = None) -> Tensor:
        """`style`, (n, 2 · channels), changes the last norm's scale and shift for each image."""
        change = self.second(self.first(x))
        if style is not None:
            scale, shift = ops.split(ops.cast(style, x.dtype)[:, None, None], 2, axis=3)
            change = change * (1 + scale) + shift
        return x + change


class Sequential(Block):
    """Consecutive layers that compute in this block's precision. The input and the output are float32."""

    def __init__(self, layers: list[Block], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.layers = layers

    @shard_batch
    def call(self, x: Tensor) -> Tensor:
        x = ops.cast(x, self.compute_dtype)
        for layer in self.layers:
            x = layer(x)
        return ops.cast(x, "float32")
