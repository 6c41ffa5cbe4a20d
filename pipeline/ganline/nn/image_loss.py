"""The reconstruction loss between images and their targets: one independent value per image."""

import math

from ganline.backend.interface import Tensor, get_dtype_policy, ops
from ganline.nn.block import Block
from ganline.nn.functional import compute_image_means
from ganline.nn.image_loss_config import ImageLossConfig
from ganline.nn.pretrained.vgg import (
    LPIPS_LAST_LAYER,
    VGG,
    compute_lpips_distance,
    compute_lpips_embedding,
    resize_for_vgg,
)
from ganline.nn.pretrained.weights import Weights
from ganline.nn.similarity import compute_ms_ssim

LossFeatures = dict[str, Tensor]  # the tensors that the loss terms compare


def compute_log_cosh(difference: Tensor) -> Tensor:
    """Return a smooth L1 norm of `difference` (in [-2, 2]) that is quadratic below one grey level."""
    levels = ops.abs(difference) * 127.5
    return (levels + ops.softplus(-2 * levels) - math.log(2)) / 127.5


class ImageLoss:
    def __init__(self, config: ImageLossConfig) -> None:
        self.config = config
        self.networks: list[Block] = []
        if config.needs_vgg:
            last_layer = LPIPS_LAST_LAYER if config.lpips_weight else config.vgg_layer
            self.vgg = VGG(Weights("vgg16", config.weights), last_layer, dtype=get_dtype_policy(config.precision))
            self.networks.append(self.vgg)

    def compute_features(self, images: Tensor, mask: Tensor | None = None) -> LossFeatures:
        """Compute what the loss compares. A target's `mask`, in [0, 1], also applies to the prediction."""
        features = {"unmasked": images} | ({} if mask is None else {"mask": mask})
        features["pixel"] = images if mask is None else images * mask
        if self.config.needs_vgg:
            activations = self.vgg(resize_for_vgg(features["pixel"]))  # one pass serves both terms
        if self.config.lpips_weight:
            features["lpips"] = compute_lpips_embedding(activations)
        if self.config.vgg_weight:
            features["vgg"] = ops.cast(ops.relu(activations[self.config.vgg_layer]), "float32")
        return features

    def __call__(self, images: Tensor, target: LossFeatures) -> Tensor:
        # Quantization clips, so an overshoot is not an error where the target is saturated too.
        overshoots = ops.logical_and(ops.abs(target["unmasked"]) >= 1, images * target["unmasked"] > 1)
        predicted = self.compute_features(ops.where(overshoots, target["unmasked"], images), target.get("mask"))
        config, total = self.config, 0.0
        if config.pixel_weight:
            total += config.pixel_weight * compute_image_means(compute_log_cosh(predicted["pixel"] - target["pixel"]))
        if config.ms_ssim_weight:
            total += config.ms_ssim_weight * (1 - compute_ms_ssim(predicted["pixel"], target["pixel"]))
        if config.lpips_weight:
            total += config.lpips_weight * compute_lpips_distance(predicted["lpips"], target["lpips"])
        if config.vgg_weight:
            difference = compute_image_means(ops.abs(predicted["vgg"] - target["vgg"]))
            total += config.vgg_weight * difference / (compute_image_means(target["vgg"]) + 1e-8)
        return total
