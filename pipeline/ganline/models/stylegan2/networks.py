"""The skip generator and the residual discriminator.

Both take `widths`, the channels at 4², 8² and so on up to the image size. `clamp` bounds activations,
as networks that were trained in float16 expect. With `classes`, the names of a conditional model's classes, they
also take `labels`: int32 indices into those names.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ganline.backend.interface import RandomStream, Tensor, ops, shard_batch, split_across_cores
from ganline.models.stylegan2.config import STDDEV_GROUP
from ganline.models.stylegan2.layers import Conv, Dense, StyledConv, ToImage, append_minibatch_stddev
from ganline.nn.block import Block
from ganline.nn.functional import upsample_images

MAPPING_LR_MULTIPLIER = 0.01


def _normalize_rows(x: Tensor) -> Tensor:
    return x * ops.rsqrt(ops.mean(ops.square(x), axis=1, keepdims=True) + 1e-8)


class Generator(Block):
    def __init__(
        self,
        widths: list[int],
        channels: int,
        z_dim: int,
        w_dim: int,
        mapping_layers: int,
        clamp: float | None = None,
        classes: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.z_dim, self.w_dim, self.channels = z_dim, w_dim, channels
        self.size, self.num_ws = 2 ** (len(widths) + 1), 2 * len(widths)
        self.class_count = len(classes)
        self.embedding = Dense(len(classes), w_dim) if classes else None
        input_dim = z_dim + w_dim if classes else z_dim
        self.mapping = [
            Dense(w_dim if index else input_dim, w_dim, activate=True, lr_multiplier=MAPPING_LR_MULTIPLIER)
            for index in range(mapping_layers)
        ]
        self.w_avg = self.create_weight(w_dim, trainable=False)
        self.constant = self.create_weight(4, 4, widths[0], std=1.0)
        self.ups = [
            StyledConv(widths[level - 1], widths[level], w_dim, 4 << level, up=True, clamp=clamp)
            for level in range(1, len(widths))
        ]
        self.convs = [StyledConv(width, width, w_dim, 4 << level, clamp=clamp) for level, width in enumerate(widths)]
        self.to_images = [ToImage(width, channels, w_dim, clamp) for width in widths]

    def map_latents(self, z: Tensor, labels: Tensor | None = None) -> Tensor:
        """Map (n, z_dim) to (n, w_dim)."""
        w = _normalize_rows(z)
        if self.embedding is not None:
            w = ops.concatenate([w, _normalize_rows(self.embedding(ops.one_hot(labels, self.class_count)))], axis=1)
        for dense in self.mapping:
            w = dense(w)
        return w

    def synthesize_from_z(self, z: Tensor, labels: Tensor | None = None) -> Tensor:
        return self(ops.tile(self.map_latents(z, labels)[:, None], (1, self.num_ws, 1)))

    def _list_noise_layers(self) -> list[StyledConv]:
        return [self.convs[0], *itertools.chain(*zip(self.ups, self.convs[1:], strict=True))]

    def get_fixed_noise(self) -> list[np.ndarray]:
        return [layer.fixed_noise.numpy() for layer in self._list_noise_layers()]

    def sample_noise(self, count: int, random: RandomStream) -> list[Tensor]:
        return [random.normal(count, *layer.fixed_noise.shape, 1) for layer in self._list_noise_layers()]

    @shard_batch
    def call(self, w_plus: Tensor, noise: list[Tensor] | None = None) -> Tensor:
        """Map (n, num_ws, w_dim) to images in about [-1, 1]. `noise` defaults to the fixed noise."""
        w, noise = ops.unstack(w_plus, axis=1), noise or [None] * self.num_ws
        x = ops.cast(ops.expand_dims(self.constant, 0), self.compute_dtype)
        x = self.convs[0](x, w[0], noise=noise[0])
        image = self.to_images[0](x, w[1])
        for level in range(1, len(self.convs)):
            w_index = 2 * level - 1  # shared with the previous ToImage
            x = self.ups[level - 1](x, w[w_index], noise=noise[w_index])
            x = self.convs[level](x, w[w_index + 1], noise=noise[w_index + 1])
            image = upsample_images(image) + self.to_images[level](x, w[w_index + 2])
        return image


def select_class_logits(logits: Tensor, labels: Tensor) -> Tensor:
    """From (n, class_count) to each row's entry at its label."""
    return ops.sum(logits * ops.one_hot(labels, logits.shape[1]), axis=1)


class DownBlock(Block):
    def __init__(self, inputs: int, outputs: int, clamp: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.conv = Conv(inputs, inputs, 3, clamp=clamp)
        self.down = Conv(inputs, outputs, 3, down=True, gain=math.sqrt(0.5), clamp=clamp)
        self.skip = Conv(inputs, outputs, 1, down=True, activate=False, gain=math.sqrt(0.5))

    def call(self, x: Tensor) -> Tensor:
        return self.down(self.conv(x)) + self.skip(x)


class Discriminator(Block):
    def __init__(
        self, widths: list[int], channels: int, clamp: float | None = None, classes: Sequence[str] = (), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.from_image = Conv(channels, widths[-1], 1, clamp=clamp)
        self.blocks = [DownBlock(widths[level], widths[level - 1], clamp) for level in range(len(widths) - 1, 0, -1)]
        self.conv = Conv(widths[0] + 1, widths[0], 3, clamp=clamp)
        self.dense = Dense(16 * widths[0], widths[0], activate=True)
        self.score = Dense(widths[0], 1)
        # A projection discriminator (Miyato and Koyama, 2018): the image's class adds a term of its own.
        self.class_score = Dense(widths[0], len(classes)) if classes else None

    @shard_batch
    def _compute_features(self, images: Tensor) -> Tensor:
        x = self.from_image(ops.cast(images, self.compute_dtype))
        for block in self.blocks:
            x = block(x)
        return ops.cast(x, "float32")

    def call(self, images: Tensor, labels: Tensor | None = None, parts: int = 1, is_split: bool = False) -> Tensor:
        """Return one logit per image. `images` concatenates `parts` batches, with separate statistics.

        `is_split` applies `split_across_cores` to the layers before those statistics.
        """
        features = split_across_cores(self._compute_features, images) if is_split else self._compute_features(images)
        batches = ops.split(features, parts)
        x = self.conv(ops.concatenate([append_minibatch_stddev(batch, STDDEV_GROUP) for batch in batches]))
        x = self.dense(ops.reshape(x, (x.shape[0], -1)))
        logits = self.score(x)[:, 0]
        return logits if self.class_score is None else logits + select_class_logits(self.class_score(x), labels)


def build_networks(architecture: dict[str, Any], dtype: str = "float32") -> tuple[Generator, Discriminator]:
    return (
        Generator(**architecture["generator"], dtype=dtype),
        Discriminator(**architecture["discriminator"], dtype=dtype),
    )
