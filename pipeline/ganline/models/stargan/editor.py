"""The default recipe's generator: it changes a face's class by repeatedly adding noise and removing it.

A cycle loss rewards copying the input, and a discriminator can be fooled by faint patterns. A denoiser learns from
a supervised loss, and guidance then makes the class as distinct as required.
"""

from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.models.stargan.denoiser import Denoiser
from ganline.nn.block import Block
from ganline.nn.functional import resize_images

MIN_SIGMA, MAX_SIGMA = 0.12, 5.0  # of the noise, relative to an image's contrast
MIN_GUIDED_SIGMA = 0.5  # below it the class is decided, and guidance only adds grain
# Guidance fades where the class alone changes the estimate this much. With exact labels it would overshoot.
DISTINCT_DIFFERENCE = 0.4
NOISE_GAIN = 1.05  # a denoiser blurs, and a little more noise than it expects restores detail
LAYOUT_SIGMA, LAYOUT_NOISE_GAIN = 1.5, 0.5  # less noise while the layout is decided gives a more typical face
SHARPENING = 0.15  # in the repainted region; each step averages, so lips would fade
VARIANCE_EPSILON = 0.01


def measure_images(images: Tensor) -> tuple[Tensor, Tensor]:
    """Each image's brightness and contrast."""
    mean = ops.mean(images, (1, 2, 3), keepdims=True)
    return mean, ops.sqrt(ops.mean(ops.square(images - mean), (1, 2, 3), keepdims=True) + VARIANCE_EPSILON)


class DiffusionEditor(Block):
    """For aligned faces of one size. The masks `repainted` and `opacity` are those of `compute_regions`."""

    def __init__(
        self,
        size: int,
        channels: int,
        classes: int,
        width: int,
        prior_rank: int,
        sampling_steps: int,
        guidance: float,
        context_guidance: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.noise_shape, self.guidance, self.context_guidance = (
            (sampling_steps, size, size, channels),
            guidance,
            context_guidance,
        )
        self.denoiser = Denoiser(size, channels, classes, width, prior_rank, dtype=self.dtype_policy)
        self.repainted, self.opacity = (self.create_weight(size, size, 1, trainable=False) for _ in range(2))

    def sample_code(self, seed: int) -> np.ndarray:
        """The noise of every step, which selects one of the possible results."""
        return np.random.default_rng(seed).standard_normal(self.noise_shape, np.float32)

    @shard_batch
    def call(self, images: Tensor, labels: Tensor, codes: Tensor | None = None) -> Tensor:
        """Translate `images`, in [-1, 1], to the classes `labels`. `codes` holds a `sample_code` for each image."""
        mean, contrast = measure_images(images)
        source, any_class = (images - mean) / contrast, ops.full_like(labels, self.denoiser.classes)
        noises = ops.convert_to_tensor(self.sample_code(0)[None]) if codes is None else codes
        sigmas = ops.convert_to_tensor(np.geomspace(MAX_SIGMA, MIN_SIGMA, self.noise_shape[0], dtype=np.float32))
        repainted = ops.convert_to_tensor(self.repainted)
        extrapolation = repainted * (self.guidance - self.context_guidance) + self.context_guidance - 1
        all_labels, size = ops.concatenate([labels, any_class, any_class]), self.noise_shape[1]

        def update_result(index: Tensor, result: Tensor) -> Tensor:
            sigma = sigmas[index]
            noise = ops.where(sigma > LAYOUT_SIGMA, LAYOUT_NOISE_GAIN, NOISE_GAIN) * sigma * noises[:, index]
            noisy = ops.concatenate([result + noise, result + noise, source + noise])
            estimates = self.denoiser(noisy, all_labels, sigma * ops.ones_like(noisy[:, 0, 0, :1]))
            conditional, unconditional, source_estimate = ops.split(estimates, 3)
            difference = conditional - unconditional
            mean_square = ops.mean(repainted * difference * difference, (1, 2, 3), keepdims=True) / ops.mean(repainted)
            detail = conditional - resize_images(resize_images(conditional, size // 4), size)
            gain = ops.exp(-mean_square / DISTINCT_DIFFERENCE**2) * extrapolation
            emphasis = gain * difference + SHARPENING * repainted * detail
            guided = conditional + ops.where(sigma > MIN_GUIDED_SIGMA, 1.0, 0.0) * emphasis
            # Outside the repainted region, what the denoiser misses of the source is kept: the person's own detail.
            change = guided - source_estimate + repainted * (source_estimate - source)
            result = ops.clip(source + self.opacity * change, (-1 - mean) / contrast, (1 - mean) / contrast)
            return ops.reshape(result, (-1, *self.noise_shape[1:]))

        return images + contrast * (ops.fori_loop(0, self.noise_shape[0], update_result, source) - source)
