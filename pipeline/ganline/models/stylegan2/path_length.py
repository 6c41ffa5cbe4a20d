"""Perceptual path length (Karras et al., 2019): how much an image changes for a small step in W."""

from pathlib import Path

import numpy as np

from ganline.backend.interface import Tensor, compile_function, map_in_batches, ops
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.nn.pretrained.vgg import LPIPS_LAST_LAYER, VGG, compute_lpips
from ganline.nn.pretrained.weights import Weights

EPSILON = 1e-4


def compute_path_length(model: StyleGAN2, sample_count: int, vgg_weights: Path | None) -> float:
    """Return the mean at path endpoints, on uncropped images in float32, without the lowest and highest 1%."""
    vgg = VGG(Weights("vgg16", vgg_weights), LPIPS_LAST_LAYER)

    def compute_lengths(start: Tensor, end: Tensor) -> Tensor:
        images = model.generator(ops.concatenate([start, start + EPSILON * (end - start)]))
        return compute_lpips(vgg, images, start.shape[0]) / EPSILON**2

    endpoints = np.split(model.broadcast_w(model.sample_w(2 * sample_count)), 2)
    values = np.array(
        list(
            map_in_batches(
                compile_function(compute_lengths, [model.generator, vgg]), max(model.batch // 4, 1), *endpoints
            )
        )
    )
    return float(np.sort(values)[sample_count // 100 : sample_count - sample_count // 100].mean())
