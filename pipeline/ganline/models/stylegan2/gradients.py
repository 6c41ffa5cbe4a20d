"""The gradient of each of StyleGAN2's losses, as pure functions of the training state."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ganline.backend.interface import RandomStream, Tensor, compute_gradient, compute_vjp, ops, split_across_cores
from ganline.models.stylegan2.augment import augment_images
from ganline.models.stylegan2.codes import THUMBNAIL_SIZE, insert_codes
from ganline.models.stylegan2.config import ResolvedConfig
from ganline.models.stylegan2.feature_heads import WhitenedFeatures
from ganline.models.stylegan2.losses import compute_path_lengths, compute_r1_norms
from ganline.nn.block import FlatParameters
from ganline.nn.functional import average_pool, normalize_images
from ganline.nn.losses import compute_adversarial_loss
from ganline.training.adam import Adam, OptimizerState
from ganline.training.checkpoints import TrainState
from ganline.training.trainer import Batch, Scalars

PATH_LENGTH_INTERVAL = 4
R1_INTERVAL = 16
CONFIDENCE_IMAGES = 128  # the number of recent real images that the augmentation controller averages over
GradientResult = tuple[Tensor, TrainState, Scalars]


def _get_part(values: Tensor, state: TrainState) -> Tensor:
    """The row of (accumulate, micro_batch_size, ...) `values` that belongs to the current part of the batch."""
    return ops.take(values, state.get("part", 0), axis=0)


def _mask_frozen(gradient: Tensor, state: TrainState) -> Tensor:
    return gradient * state["d_mask"] if "d_mask" in state else gradient


def _update_w_avg(state: TrainState, w_plus: Tensor) -> TrainState:
    return {"w_avg": 0.995 * state["w_avg"] + 0.005 * ops.mean(w_plus[:, 0], axis=0)}


def _compute_discriminator_loss(fake_logits: Tensor, real_logits: Tensor) -> Tensor:
    fake_loss = compute_adversarial_loss("log", fake_logits, real=False)
    return fake_loss + compute_adversarial_loss("log", real_logits, real=True)


class Gradients:
    """Each `compute_*_gradient` method is a `GradientFn` of one part of the batch."""

    def __init__(
        self, config: ResolvedConfig, g: FlatParameters, d: FlatParameters, optimizers: Mapping[str, Adam]
    ) -> None:
        self.config, self.g, self.d, self.optimizers = config, g, d, optimizers
        self.is_split = not config.feature_weight  # the feature heads are a parallel branch already
        self.generator, self.discriminator = g.network, d.network

    def set_feature_heads(self, features: WhitenedFeatures, h: FlatParameters) -> None:
        self.features, self.h = features, h

    def _sample_latents(self, labels: Tensor, random: RandomStream, codes: Tensor | None = None) -> Tensor:
        """W+ latents. With style mixing, the layers from a random cutoff on come from a second z.

        The first latents stand for `codes`, and are never mixed.
        """
        num_ws = self.generator.num_ws
        z = random.normal(2 * labels.shape[0], self.generator.z_dim)
        z = z if codes is None else insert_codes(z, codes)
        first, second = ops.split(self.generator.map_latents(z, ops.tile(labels, [2])), 2)
        if codes is not None:
            second = ops.where(np.arange(labels.shape[0])[:, None] < codes.shape[0], first, second)
        is_mixed = random.uniform() < self.config.style_mixing
        cutoff = ops.where(is_mixed, 1 + ops.floor(random.uniform() * (num_ws - 1)), num_ws)
        return ops.where(np.arange(num_ws, dtype=np.float32)[:, None] < cutoff, first[:, None], second[:, None])

    def _synthesize_images(self, w_plus: Tensor, random: RandomStream) -> Tensor:
        def synthesize(w_plus: Tensor, *noise: Tensor) -> Tensor:
            return self.generator(w_plus, noise=list(noise))

        batches = w_plus, *self.generator.sample_noise(w_plus.shape[0], random)
        return split_across_cores(synthesize, *batches) if self.is_split else synthesize(*batches)

    def _discriminate_images(self, images: Tensor, labels: Tensor, parts: int = 1) -> Tensor:
        return self.discriminator(images, labels, parts=parts, is_split=self.is_split)

    def _augment_images(self, images: Tensor, state: TrainState, random: RandomStream) -> Tensor:
        return augment_images(images, state["augment"], random) if self.config.augment == "ada" else images

    def _compute_code_loss(self, fakes: Tensor, batch: Batch, count: int) -> Tensor:
        """The L1 distance of the first `count` images from the real images whose codes they had."""
        error = fakes[:count] - normalize_images(batch["pixels"][:count])
        return ops.mean(ops.abs(average_pool(error, self.generator.size // THUMBNAIL_SIZE)))

    def compute_warm_start_gradient(self, state: TrainState, batch: Batch, random: RandomStream) -> GradientResult:
        labels, codes = _get_part(batch["labels"], state), _get_part(batch["codes"], state)

        def compute_loss(weights: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
            with self.g.bind_vector(weights):
                w_plus = self._sample_latents(labels, random, codes)
                fakes = self._synthesize_images(w_plus, random)
            loss = ops.mean(ops.abs(fakes - normalize_images(batch["pixels"])))
            return loss, (loss, w_plus)

        gradient, (loss, w_plus) = compute_gradient(compute_loss, state["g"]["weights"])
        return gradient, _update_w_avg(state, w_plus), {"code": loss}

    def compute_generator_gradient(
        self, state: TrainState, batch: Batch, random: RandomStream, uses_codes: bool, uses_features: bool
    ) -> GradientResult:
        """The feature heads, and with `reuse_fakes` the discriminator, first take their step on the same images."""
        config, labels = self.config, _get_part(batch["labels"], state)
        code_count = -(-labels.shape[0] // 2)  # the other half stays random, so that all of Z is trained
        codes = _get_part(batch["codes"], state)[:code_count] if uses_codes else None

        def generate_outputs(weights: Tensor) -> tuple[dict[str, Any], Tensor]:
            with self.g.bind_vector(weights):
                w_plus = self._sample_latents(labels, random, codes)
                fakes = self._synthesize_images(w_plus, random)
            outputs = {"images": self._augment_images(fakes, state, random)}
            if uses_codes:
                outputs["code_loss"] = self._compute_code_loss(fakes, batch, code_count)
            if uses_features:
                outputs["features"] = self.features.compute_features(outputs["images"])
            return outputs, w_plus

        outputs, vjp_fn, w_plus = compute_vjp(generate_outputs, state["g"]["weights"])
        changes, scalars = _update_w_avg(state, w_plus), {"code": outputs["code_loss"]} if uses_codes else {}
        if config.reuse_fakes or uses_features:
            reals = self._augment_images(normalize_images(batch["pixels"]), state, random)
        if config.reuse_fakes:
            gradient, d_changes, d_scalars = self._compute_pair_gradient(
                state, ops.concatenate([outputs["images"], reals]), labels
            )
            changes |= d_changes | {"d": self.optimizers["d"].apply_gradient(state["d"], gradient)}
            scalars |= d_scalars
        if uses_features:
            changes["h"], scalars["feature_heads"] = self._update_heads(state["h"], outputs["features"], reals)
        state = state | changes

        def compute_loss(outputs: dict[str, Any]) -> tuple[Tensor, Tensor]:
            with self.d.bind_vector(state["d"]["weights"]):
                loss = total = compute_adversarial_loss(
                    "log", self._discriminate_images(outputs["images"], labels), real=True
                )
            if uses_codes:
                total = total + config.code_weight * outputs["code_loss"]
            if uses_features:
                with self.h.bind_vector(state["h"]["weights"]):
                    logits = self.h.network(outputs["features"])
                total = total + config.feature_weight * compute_adversarial_loss("log", logits, real=True)
            return total, loss

        output_gradients, scalars["generator"] = compute_gradient(compute_loss, outputs)
        return vjp_fn(output_gradients), changes, scalars

    def _update_heads(
        self, state: OptimizerState, fake_features: list[Tensor], reals: Tensor
    ) -> tuple[OptimizerState, Tensor]:
        pairs = zip(fake_features, self.features.compute_features(reals), strict=True)
        features = [ops.concatenate(list(pair)) for pair in pairs]

        def compute_loss(weights: Tensor) -> tuple[Tensor, Tensor]:
            with self.h.bind_vector(weights):
                loss = _compute_discriminator_loss(*ops.split(self.h.network(features, parts=2), 2))
            return loss, loss

        gradient, loss = compute_gradient(compute_loss, state["weights"])
        return self.optimizers["h"].apply_gradient(state, gradient), loss

    def compute_path_gradient(self, state: TrainState, batch: Batch, random: RandomStream) -> GradientResult:
        labels = _get_part(batch["labels"], state)
        count, size = max(labels.shape[0] // 2, 1), self.generator.size

        def compute_loss(weights: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
            with self.g.bind_vector(weights):
                direction = random.normal(count, size, size, self.generator.channels) / size
                noise = self.generator.sample_noise(count, random)
                lengths = compute_path_lengths(
                    self.generator, self._sample_latents(labels[:count], random), direction, noise
                )
            mean = 0.99 * state["mean_path_length"] + 0.01 * ops.mean(lengths)
            penalty = self.config.path_length_weight * ops.mean(ops.square(lengths - mean))
            return penalty * PATH_LENGTH_INTERVAL, (penalty, mean)

        gradient, (penalty, mean) = compute_gradient(compute_loss, state["g"]["weights"])
        return gradient, {"mean_path_length": mean}, {"path_length": penalty}

    def compute_discriminator_gradient(self, state: TrainState, batch: Batch, random: RandomStream) -> GradientResult:
        labels = _get_part(batch["labels"], state)
        with self.g.bind_vector(state["g"]["weights"]):
            fakes = self._synthesize_images(self._sample_latents(labels, random), random)
        images = self._augment_images(ops.concatenate([fakes, normalize_images(batch["pixels"])]), state, random)
        return self._compute_pair_gradient(state, images, labels)

    def _compute_pair_gradient(self, state: TrainState, images: Tensor, labels: Tensor) -> GradientResult:
        """The discriminator's gradient on `images`: generated ones and then real ones, both with `labels`."""

        def compute_loss(weights: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
            with self.d.bind_vector(weights):
                fake_logits, real_logits = ops.split(
                    self._discriminate_images(images, ops.tile(labels, [2]), parts=2), 2
                )
            loss = _compute_discriminator_loss(fake_logits, real_logits)
            return loss, (loss, ops.mean(ops.sign(real_logits)))

        gradient, (loss, mean_sign) = compute_gradient(compute_loss, state["d"]["weights"])
        fraction = min(labels.shape[0] / CONFIDENCE_IMAGES, 1)
        confidence = state["confidence"] + fraction * (mean_sign - state["confidence"])
        return _mask_frozen(gradient, state), {"confidence": confidence}, {"discriminator": loss}

    def compute_r1_gradient(self, state: TrainState, batch: Batch, random: RandomStream) -> GradientResult:
        labels = _get_part(batch["labels"], state)

        def compute_loss(weights: Tensor) -> tuple[Tensor, Tensor]:
            with self.d.bind_vector(weights):
                norms = compute_r1_norms(
                    lambda images: self._discriminate_images(self._augment_images(images, state, random), labels),
                    normalize_images(batch["pixels"]),
                )
            penalty = self.config.r1_gamma / 2 * ops.mean(norms)
            return penalty * R1_INTERVAL, penalty

        gradient, penalty = compute_gradient(compute_loss, state["d"]["weights"])
        return _mask_frozen(gradient, state), {}, {"r1": penalty}
