"""A Gaussian model of each class. It has a closed form, and at high noise it is nearly the ideal denoiser."""

from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, ops
from ganline.nn.block import Block
from ganline.nn.functional import resize_images

MAX_SIZE = 48
POWER_ITERATIONS = 2
SHRINKAGE_COUNT = 100  # a class's covariance is mixed with the pooled one, which counts as this many images


class GaussianPrior(Block):
    """The last class is all the classes pooled."""

    def __init__(self, size: int, channels: int, classes: int, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = min(size, MAX_SIZE)
        dimension = self.size**2 * channels
        rank = min(rank, dimension)
        self.basis = self.create_weight(dimension, rank, trainable=False)
        self.means = self.create_weight(classes + 1, dimension, trainable=False)
        self.rotations = self.create_weight(rank, classes + 1, rank, trainable=False)
        self.variances = self.create_weight(classes + 1, rank, trainable=False)

    def fit_classes(self, class_images: list[np.ndarray]) -> None:
        """`class_images` holds each class's standardized images, at `self.size`."""
        samples = [images.reshape(len(images), -1) for images in class_images]
        means = np.stack([x.mean(0) for x in samples])
        centred = np.concatenate(samples) - means.mean(0)
        basis = np.random.default_rng(0).standard_normal(self.basis.shape, np.float32)
        for _ in range(POWER_ITERATIONS):
            basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
        codes = [(x - mean) @ basis for x, mean in zip(samples, means, strict=True)]
        offsets = (means - means.mean(0)) @ basis
        within = np.mean([x.T @ x / len(x) for x in codes], 0)
        covariances = [(x.T @ x + SHRINKAGE_COUNT * within) / (len(x) + SHRINKAGE_COUNT) for x in codes]
        variances, rotations = np.linalg.eigh([*covariances, within + offsets.T @ offsets / len(means)])
        self.basis.assign(basis)
        self.means.assign(np.vstack([means, means.mean(0)]))
        self.rotations.assign(rotations.swapaxes(0, 1))
        self.variances.assign(variances.clip(0))

    def call(self, noisy: Tensor, one_hot_labels: Tensor, sigmas: Tensor) -> Tensor:
        """The Wiener estimate of the clean images. `sigmas`, (n, 1), are the noise's standard deviations."""
        size, (rank, class_count, _) = noisy.shape[1], self.rotations.shape
        x, mean = resize_images(noisy, self.size), ops.matmul(one_hot_labels, self.means)
        rotations = ops.reshape(self.rotations, (rank, -1))
        codes = ops.matmul(ops.matmul(ops.reshape(x, (-1, mean.shape[1])) - mean, self.basis), rotations)
        gains = self.variances / (self.variances + ops.square(sigmas[..., None] * (self.size / size)))
        codes *= ops.reshape(gains * one_hot_labels[..., None], (-1, class_count * rank))
        estimate = mean + ops.matmul(ops.matmul(codes, ops.transpose(rotations)), ops.transpose(self.basis))
        return resize_images(ops.reshape(estimate, (-1, *x.shape[1:])), size)
