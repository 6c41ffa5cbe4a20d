"""MS-StarGAN's training updates."""

import numpy as np

from ganline.backend.interface import (
    RandomStream,
    Tensor,
    compute_gradient,
    compute_vjp,
    ops,
    split_across_cores,
)
from ganline.models.stargan.base_trainer import ExpressionTrainer
from ganline.models.stargan.config import ResolvedConfig
from ganline.models.stargan.networks import Discriminator
from ganline.nn.block import FlatParameters
from ganline.nn.functional import normalize_images
from ganline.nn.losses import compute_adversarial_loss, compute_class_loss
from ganline.training.adam import Adam, OptimizerState, compute_linear_decay
from ganline.training.checkpoints import TrainState
from ganline.training.ema import update_ema
from ganline.training.trainer import Batch, Scalars, UpdateFn

PENALTY_WEIGHT = 10


def compute_mode_seeking_loss(inputs: Tensor, outputs: Tensor) -> Tensor:
    """Large when different inputs give similar outputs. Images i and i + n/2 share a target class."""
    half = inputs.shape[0] // 2
    input_distance, output_distance = (ops.mean(ops.abs(x[:half] - x[half : 2 * half])) for x in (inputs, outputs))
    return input_distance / (output_distance + 1e-5)


class CycleTrainer(ExpressionTrainer):
    def __init__(self, config: ResolvedConfig) -> None:
        super().__init__(config)
        self.discriminator = Discriminator(**self.architecture["discriminator"], dtype=self.dtype)
        self.networks = {"generator": self.generator, "discriminator": self.discriminator}
        self.d, self.adam = FlatParameters(self.discriminator), Adam(config.learning_rate, beta1=0.5)
        if config.score_samples:
            self.compute_score = self.make_score_fn()

    def assign_weights(self, state: TrainState) -> None:
        super().assign_weights(state)
        self.d.assign_vector(state["d"]["weights"])

    def init_state(self) -> TrainState:
        g = self.g.get_vector()
        return {"g": self.adam.init_state(g), "g_ema": g, "d": self.adam.init_state(self.d.get_vector())}

    def get_batch(self, step: int) -> Batch:
        batch, size = super().get_batch(step), self.batch_size
        rng = np.random.default_rng([self.config.seed, step, 1])
        # A balanced batch holds consecutive classes. If it cannot hold them all, some pairs would never meet.
        is_incomplete = self.config.balanced and len(self.class_indices) > size
        candidates = np.arange(len(self.class_indices)) if is_incomplete else batch["labels"]
        # Both halves get the same targets, which gives mode seeking its pairs at no cost.
        targets = np.resize(rng.permutation(candidates)[: size // 2], size).astype(np.int32)
        return batch | {"targets": targets}

    def get_update_fns(self, step: int) -> list[UpdateFn]:
        return [self._update_discriminator if (step + 1) % self.config.generator_every else self._update_both]

    def _get_rate_scale(self, batch: Batch) -> Tensor:
        return compute_linear_decay(batch["step"], self.step_count, self.config.decay)

    def _get_generator_inputs(self, batch: Batch, random: RandomStream) -> tuple[Tensor, Tensor, Tensor | None]:
        """Images, their classes and their codes. With codes, the batch's first half is used twice."""
        images, labels, size = normalize_images(batch["pixels"]), batch["labels"], self.batch_size
        if not self.config.code_dim:
            return images, labels, None
        indices = np.arange(size) % (size // 2)
        return (ops.take(images, indices, axis=0), ops.take(labels, indices), random.normal(size, self.config.code_dim))

    def _translate_images(self, images: Tensor, labels: Tensor, codes: Tensor | None = None) -> Tensor:
        return split_across_cores(self.generator, images, labels, *([] if codes is None else [codes]))

    def _compute_gradient_penalty(self, reals: Tensor, fakes: Tensor, labels: Tensor, random: RandomStream) -> Tensor:
        mixed = fakes + random.uniform(reals.shape[0], 1, 1, 1) * (reals - fakes)
        gradients, _ = compute_gradient(lambda images: (self.discriminator(images, labels)[0], None), mixed)
        return ops.mean(ops.square(ops.sqrt(ops.sum(ops.square(gradients), axis=(1, 2, 3)) + 1e-12) - 1))

    def _step_discriminator(
        self, d: OptimizerState, batch: Batch, fakes: Tensor, random: RandomStream
    ) -> tuple[OptimizerState, Scalars]:
        config, reals = self.config, normalize_images(batch["pixels"])

        def compute_loss(weights: Tensor) -> tuple[Tensor, Scalars]:
            with self.d.bind_vector(weights):
                logits, class_logits = self.discriminator(
                    ops.concatenate([reals, fakes]), ops.concatenate([batch["labels"], batch["targets"]])
                )
                is_wasserstein = config.loss == "wgan-gp"
                penalty = (
                    self._compute_gradient_penalty(reals, fakes, batch["labels"], random) if is_wasserstein else 0.0
                )
            real_logits, fake_logits = ops.split(logits, 2)
            adversarial_loss = compute_adversarial_loss(config.loss, real_logits, real=True)
            adversarial_loss += compute_adversarial_loss(config.loss, fake_logits, real=False)
            class_loss = compute_class_loss(class_logits[: config.batch], batch["labels"])
            total = adversarial_loss + config.class_weight * class_loss + PENALTY_WEIGHT * penalty
            return total, {"discriminator": adversarial_loss, "real_class": class_loss}

        gradient, scalars = compute_gradient(compute_loss, d["weights"])
        return self.adam.apply_gradient(d, gradient, self._get_rate_scale(batch)), scalars

    def _update_discriminator(
        self, state: TrainState, batch: Batch, random: RandomStream
    ) -> tuple[TrainState, Scalars]:
        images, _, codes = self._get_generator_inputs(batch, random)
        with self.g.bind_vector(state["g"]["weights"]):
            fakes = self._translate_images(images, batch["targets"], codes)
        d, scalars = self._step_discriminator(state["d"], batch, fakes, random)
        return {"d": d}, scalars

    def _update_both(self, state: TrainState, batch: Batch, random: RandomStream) -> tuple[TrainState, Scalars]:
        config, (reals, labels, codes) = self.config, self._get_generator_inputs(batch, random)

        def run_cycle(weights: Tensor) -> tuple[Tensor, None]:
            with self.g.bind_vector(weights):
                fakes = self._translate_images(reals, batch["targets"], codes)
                return ops.stack([fakes, self._translate_images(fakes, labels)]), None

        # The discriminator's update does not change the generator, so one forward pass serves both updates.
        outputs, vjp_fn, _ = compute_vjp(run_cycle, state["g"]["weights"])
        d, d_scalars = self._step_discriminator(state["d"], batch, outputs[0], random)

        def compute_loss(outputs: Tensor) -> tuple[Tensor, Scalars]:
            fakes, reconstructions = ops.unstack(outputs)
            with self.d.bind_vector(d["weights"]):
                logits, class_logits = self.discriminator(fakes, batch["targets"])
            terms = {
                "generator": (1.0, compute_adversarial_loss(config.loss, logits, real=True)),
                "fake_class": (config.class_weight, compute_class_loss(class_logits, batch["targets"])),
                "cycle": (config.cycle_weight, ops.mean(ops.abs(reconstructions - reals))),
                "mode_seeking": (
                    config.mode_seeking_weight,
                    compute_mode_seeking_loss(reals if codes is None else codes, fakes),
                ),
            }
            total = sum(weight * value for weight, value in terms.values() if weight)
            return total, {name: value for name, (_, value) in terms.items()}

        gradient, g_scalars = compute_gradient(compute_loss, outputs)
        g = self.adam.apply_gradient(state["g"], vjp_fn(gradient), self._get_rate_scale(batch))
        # The average advances once for each generator update, which is once in `generator_every` steps.
        half_life = config.ema_kimg * 1000 / config.batch / config.generator_every
        g_ema = update_ema(state["g_ema"], g["weights"], half_life, batch["step"] / config.generator_every)
        return {"g": g, "g_ema": g_ema, "d": d}, d_scalars | g_scalars
