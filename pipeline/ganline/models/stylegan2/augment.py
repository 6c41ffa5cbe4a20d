"""Adaptive discriminator augmentation (Karras et al., 2020): blit, geometric and colour transforms.

The output is affine in the input, so R1 can differentiate through it twice, and every shape is static.
"""

import math

import numpy as np

from ganline.backend.interface import RandomStream, Tensor, ops

TARGET_CONFIDENCE = 0.6
MAX_STRENGTH = 0.8  # above this, the augmentations leak into the generated images

LUMA_PROJECTION = np.full((3, 3), 1 / 3, np.float32)
LUMA_CROSS_PRODUCT = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]], np.float32) / np.float32(math.sqrt(3))


class AugmentationSampler:
    """Samples one transform parameter per image: random with `probability`, otherwise 0 (the identity)."""

    def __init__(self, count: int, probability: Tensor, random: RandomStream) -> None:
        self.probability = probability
        self.uniforms = iter(ops.unstack(random.uniform(24, count)))
        self.normals = iter(ops.unstack(random.normal(8, count)))

    def sample_mask(self, probability: Tensor | None = None) -> Tensor:
        return ops.cast(next(self.uniforms) < (self.probability if probability is None else probability), "float32")

    def sample_integer(self, option_count: int) -> Tensor:
        return self.sample_mask() * ops.floor(next(self.uniforms) * option_count)

    def sample_uniform(self, limit: float, mask: Tensor) -> Tensor:
        return mask * (next(self.uniforms) * 2 - 1) * limit

    def sample_normal(self, std: float, mask: Tensor) -> Tensor:
        return mask * next(self.normals) * std


def _rotate_coordinates(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = ops.cos(angle)[:, None], ops.sin(angle)[:, None]
    return cos * x - sin * y, sin * x + cos * y


def _sample_source_coordinates(sampler: AugmentationSampler, size: int) -> tuple[Tensor, Tensor]:
    """Return each output pixel's source x and y, (n, size²) each: the inverse transforms in reverse order."""
    centre = (size - 1) / 2
    y, x = (
        ops.convert_to_tensor(axis.reshape(1, -1) - np.float32(centre)) for axis in np.indices((size, size), np.float32)
    )
    # At least one of the two rotations is then applied with the same probability as any other transform.
    rotation_probability = 1 - ops.sqrt(1 - sampler.probability)

    translation_mask = sampler.sample_mask()
    x, y = (axis + sampler.sample_normal(0.125 * size, translation_mask)[:, None] for axis in (x, y))
    x, y = _rotate_coordinates(x, y, sampler.sample_uniform(math.pi, sampler.sample_mask(rotation_probability)))
    stretch = 2 ** sampler.sample_normal(0.2, sampler.sample_mask())[:, None]
    x, y = _rotate_coordinates(
        x * stretch, y / stretch, sampler.sample_uniform(math.pi, sampler.sample_mask(rotation_probability))
    )
    zoom = 2 ** sampler.sample_normal(0.2, sampler.sample_mask())[:, None]
    translation_mask = sampler.sample_mask()
    x, y = (axis * zoom + ops.round(sampler.sample_uniform(0.125 * size, translation_mask))[:, None] for axis in (x, y))
    x, y = _rotate_coordinates(x, y, sampler.sample_integer(4) * (math.pi / 2))
    return x * (1 - 2 * sampler.sample_integer(2))[:, None] + centre, y + centre


def warp_images(images: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Sample bilinearly at `x` and `y`. Coordinates outside the image reflect, which needs no padding."""
    count, size, _, channels = images.shape
    max_index = size - 1
    x, y = (ops.abs(ops.mod(axis + max_index, 2 * max_index) - max_index) for axis in (x, y))
    left, top = (ops.minimum(ops.floor(axis), max_index - 1) for axis in (x, y))
    corner = ops.cast(top * size + left, "int32") + np.arange(count, dtype=np.int32)[:, None] * size**2
    offsets = np.array([0, 1, size, size + 1], np.int32)[:, None, None]
    neighbours = ops.take(ops.reshape(images, (-1, channels)), corner + offsets, axis=0)  # (4, n, size², channels)
    right, down = x - left, y - top
    weights = ops.stack([(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down])
    return ops.reshape(ops.sum(neighbours * weights[..., None], axis=0), images.shape)


def _transform_colours(images: Tensor, sampler: AugmentationSampler) -> Tensor:
    count, _, _, channels = images.shape
    brightness = sampler.sample_normal(0.2, sampler.sample_mask())[:, None, None]
    contrast = 2 ** sampler.sample_normal(0.5, sampler.sample_mask())[:, None, None]
    matrix = luma = contrast * (1 - 2 * sampler.sample_integer(2))[:, None, None]
    if channels == 3:
        hue = sampler.sample_uniform(math.pi, sampler.sample_mask())[:, None, None]
        saturation = 2 ** sampler.sample_normal(1.0, sampler.sample_mask())[:, None, None]
        chroma = ops.cos(hue) * (np.eye(3, dtype=np.float32) - LUMA_PROJECTION) + ops.sin(hue) * LUMA_CROSS_PRODUCT
        matrix = luma * LUMA_PROJECTION + contrast * saturation * chroma
    pixels = ops.reshape(images, (count, -1, channels))
    return ops.reshape(ops.matmul(pixels, matrix) + luma * brightness, images.shape)


def augment_images(images: Tensor, strength: Tensor, random: RandomStream) -> Tensor:
    """Apply each transform to each image with probability `strength`."""
    sampler = AugmentationSampler(images.shape[0], strength, random)
    return _transform_colours(warp_images(images, *_sample_source_coordinates(sampler, images.shape[1])), sampler)


def adapt_strength(strength: Tensor, confidence: Tensor, speed: float) -> Tensor:
    """Raise `strength` by `speed` while `confidence` on real images indicates overfitting, else lower it."""
    return ops.clip(strength + ops.sign(confidence - TARGET_CONFIDENCE) * speed, 0.0, MAX_STRENGTH)
