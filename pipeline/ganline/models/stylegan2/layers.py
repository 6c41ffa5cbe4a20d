"""StyleGAN2's layers, with the equalised learning rate: weights are stored at unit scale, and scaled on use.

Leaky ReLU commutes with a positive factor, so each layer's gain is folded into its weights, which are small,
instead of multiplying its output, which is large.
"""

import math
from typing import Any

from ganline.backend.interface import Tensor, ops
from ganline.nn.block import Block
from ganline.nn.fast_convolutions import convolve_optimized
from ganline.nn.functional import add_bias, blur_images, convolve, convolve_transposed

NEGATIVE_SLOPE = 0.2
ACTIVATION_GAIN = math.sqrt(2)


def _clamp_values(x: Tensor, limit: float | None) -> Tensor:
    return x if limit is None else ops.clip(x, -limit, limit)


class Dense(Block):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        activate: bool = False,
        lr_multiplier: float = 1.0,
        initial_bias: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.activate = activate
        self.gain = lr_multiplier * (ACTIVATION_GAIN if activate else 1)
        self.kernel = self.create_weight(inputs, outputs, std=1 / lr_multiplier)
        self.bias = self.create_weight(outputs, mean=initial_bias)

    def call(self, x: Tensor) -> Tensor:
        x = ops.matmul(x, self.kernel) * (self.gain / math.sqrt(self.kernel.shape[0])) + self.bias * self.gain
        return ops.leaky_relu(x, NEGATIVE_SLOPE) if self.activate else x


class Conv(Block):
    """The discriminator's convolution. Without `activate` it has no bias either, as in a skip connection."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        down: bool = False,
        activate: bool = True,
        gain: float = 1.0,
        clamp: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.down = down
        self.limit = clamp and clamp * gain
        self.gain = gain * (ACTIVATION_GAIN if activate else 1)
        self.kernel = self.create_weight(size, size, inputs, outputs, std=1.0)
        self.bias = self.create_weight(outputs) if activate else None

    def call(self, x: Tensor) -> Tensor:
        kernel = self.kernel * (self.gain / math.sqrt(math.prod(self.kernel.shape[:3])))
        if not self.down:
            x = convolve_optimized(x, kernel)
        elif kernel.shape[0] == 1:
            x = convolve(blur_images(x, 1, stride=2), kernel)
        else:
            x = convolve_optimized(blur_images(x, 2), kernel, stride=2, padding=None)
        if self.bias is None:
            return x
        return _clamp_values(ops.leaky_relu(add_bias(x, self.bias * self.gain), NEGATIVE_SLOPE), self.limit)


class StyledConv(Block):
    """Modulate, convolve, demodulate, add noise and bias, activate.

    The style scales the activations rather than the kernel, so one ordinary convolution serves the batch.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        w_dim: int,
        size: int,
        up: bool = False,
        clamp: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.up, self.limit = up, clamp
        self.affine = Dense(w_dim, inputs, initial_bias=1.0)
        self.kernel = self.create_weight(3, 3, inputs, outputs, std=1.0)
        self.bias = self.create_weight(outputs)
        self.noise_strength = self.create_weight()
        self.fixed_noise = self.create_weight(size, size, std=1.0, trainable=False)

    def call(self, x: Tensor, w: Tensor, noise: Tensor | None = None) -> Tensor:
        style = self.affine(w)  # (n, inputs)
        squares = ops.matmul(ops.square(style), ops.sum(ops.square(self.kernel), axis=(0, 1)))  # (n, outputs)
        demodulation = ACTIVATION_GAIN * ops.rsqrt(squares + 1e-8)
        x = x * _broadcast_over_pixels(style, x)
        if self.up:
            x = blur_images(convolve_transposed(x, ops.transpose(self.kernel, (0, 1, 3, 2)), "valid"), 1, gain=4)
        else:
            x = convolve_optimized(x, self.kernel)
        if noise is None:
            noise = ops.reshape(self.fixed_noise, (1, *self.fixed_noise.shape, 1))
        x = x * _broadcast_over_pixels(demodulation, x) + ops.cast(
            noise * (self.noise_strength * ACTIVATION_GAIN), x.dtype
        )
        return _clamp_values(ops.leaky_relu(add_bias(x, self.bias * ACTIVATION_GAIN), NEGATIVE_SLOPE), self.limit)


class ToImage(Block):
    """A modulated 1×1 convolution with no demodulation, noise or activation."""

    def __init__(self, inputs: int, channels: int, w_dim: int, clamp: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.limit = clamp
        self.affine = Dense(w_dim, inputs, initial_bias=1.0)
        self.kernel = self.create_weight(1, 1, inputs, channels, std=1.0)
        self.bias = self.create_weight(channels)

    def call(self, x: Tensor, w: Tensor) -> Tensor:
        _, height, width, inputs = x.shape
        kernels = self.affine(w)[:, :, None] * self.kernel[0] / math.sqrt(inputs)  # (n, inputs, channels)
        image = ops.matmul(ops.reshape(x, (-1, height * width, inputs)), ops.cast(kernels, x.dtype))
        image = ops.reshape(ops.cast(image, "float32"), (-1, height, width, kernels.shape[-1]))
        return _clamp_values(add_bias(image, self.bias), self.limit)


def _broadcast_over_pixels(values: Tensor, reference: Tensor) -> Tensor:
    return ops.reshape(ops.cast(values, reference.dtype), (-1, 1, 1, values.shape[-1]))


def append_minibatch_stddev(x: Tensor, group_size: int) -> Tensor:
    """Append a channel that holds the standard deviation within each image's group."""
    count, height, width, _ = x.shape
    group_size = min(group_size, count)
    members = ops.reshape(x, (group_size, count // group_size, -1))
    variance = ops.mean(ops.square(members - ops.mean(members, axis=0)), axis=0)
    stddev = ops.mean(ops.sqrt(variance + 1e-8), axis=1)  # (count / group_size,)
    return ops.concatenate([x, ops.tile(ops.reshape(stddev, (-1, 1, 1, 1)), (group_size, height, width, 1))], axis=3)
