"""StarGAN's generator and discriminator, with MS-StarGAN's two changes to them as arguments."""

import math
from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.models.stargan.editor import DiffusionEditor
from ganline.models.translation.layers import Conv, ConvBlock, ResidualBlock, Sequential, UpConv
from ganline.nn.block import Block

LABEL_GAIN = 5  # Adam's step size is equal for all weights, and label embeddings need larger steps


class Generator(Block):
    def __init__(
        self,
        channels: int,
        classes: int,
        width: int,
        blocks: int,
        separable: bool,
        additive: bool,
        code_dim: int = 0,
        label_in_norms: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.classes, self.additive, self.code_dim = classes, additive, code_dim
        # The padding must be zeros. A tiled label only shifts each channel, and the norm removes shifts:
        # the label is visible only through its contrast with the border.
        self.down = [ConvBlock([Conv(channels + classes, width, 7)], norm=width)]
        self.down += [
            ConvBlock([Conv(base_width, 2 * base_width, 4, 2)], norm=2 * base_width)
            for base_width in (width, 2 * width)
        ]
        self.blocks = [ResidualBlock(4 * width, separable) for _ in range(blocks)]
        self.styles = [self.create_weight(code_dim, 8 * width, std=0.1) for _ in range(blocks if code_dim else 0)]
        self.labels = [self.create_weight(classes, 8 * width, std=0.1) for _ in range(blocks if label_in_norms else 0)]
        up = [ConvBlock([UpConv(2 * base_width, base_width, 4)], norm=base_width) for base_width in (2 * width, width)]
        self.up = Sequential([*up, Conv(width, channels, 7)], dtype=self.dtype_policy)

    def sample_code(self, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).standard_normal(self.code_dim, np.float32)

    @shard_batch
    def call(self, images: Tensor, labels: Tensor, codes: Tensor | None = None) -> Tensor:
        """Translate `images`, in [-1, 1], to the classes whose indices are in `labels`.

        `codes`, (n, code_dim) and normally distributed, vary the result. None is the mean code.
        """
        one_hot_labels = ops.one_hot(labels, self.classes)
        tiled = ops.tile(one_hot_labels[:, None, None, :], (1, *images.shape[1:3], 1))
        x = ops.cast(ops.concatenate([images, tiled], axis=3), self.compute_dtype)
        for layer in self.down:
            x = layer(x)
        for index, block in enumerate(self.blocks):
            styles = [ops.matmul(one_hot_labels, self.labels[index]) * LABEL_GAIN] if self.labels else []
            styles += [] if codes is None else [ops.matmul(codes, self.styles[index])]
            x = block(x, style=sum(styles) if styles else None)
        return self.up(x) + images if self.additive else ops.tanh(self.up(x))


def create_generator(type: str = "resnet", **arguments: Any) -> Any:
    return (DiffusionEditor if type == "diffusion" else Generator)(**arguments)


class Discriminator(Block):
    def __init__(
        self, size: int, channels: int, classes: int, width: int, pooled: bool, by_class: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        layers: list[Block] = []
        while size % 2 == 0 and size > 2 and len(layers) < 6:  # at most six stride-2 layers
            outputs = width << len(layers)
            # Without normalization, activations vanish below He's initial scale, which delays classification.
            conv = Conv(channels, outputs, 4, 2, bias=True, std=math.sqrt(2 / (16 * channels)))
            layers.append(ConvBlock([conv], negative_slope=0.01))
            size, channels = size // 2, outputs
        self.body = Sequential(layers, dtype=self.dtype_policy)
        self.score = Conv(channels, 1 + classes if by_class else 1, 3)
        self.pooled = pooled
        self.classify = self.create_weight(channels if pooled else size * size * channels, classes, std=0.02)

    def call(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the real/fake logit of each patch, conditioned on `labels`, and the logit of each class."""
        x = self.body(images)
        features = ops.mean(x, axis=(1, 2)) if self.pooled else ops.reshape(x, (x.shape[0], -1))
        logits = self.score(x)
        if logits.shape[3] > 1:  # channel 0 is shared by all classes; the others are per class
            class_logits = logits[..., 1:] * ops.one_hot(labels, logits.shape[3] - 1)[:, None, None]
            logits = logits[..., 0] + ops.sum(class_logits, axis=3)
        return logits, ops.matmul(features, self.classify)
