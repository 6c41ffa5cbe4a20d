"""CycleGAN's training update."""

from collections import defaultdict

import numpy as np

from ganline.backend.interface import RandomStream, Tensor, compute_gradient, ops
from ganline.models.cyclegan.config import CycleGANConfig
from ganline.models.cyclegan.networks import Discriminator, Generator
from ganline.models.two_domain.trainer import OTHER_DOMAIN, TwoDomainTrainer
from ganline.nn.functional import normalize_images, quantize_images
from ganline.nn.losses import compute_adversarial_loss
from ganline.training.adam import Adam, compute_linear_decay
from ganline.training.checkpoints import TrainState
from ganline.training.config import count_steps
from ganline.training.trainer import Batch, Scalars, UpdateFn

LOSS = "least-squares"


def sample_pool_indices(step: int, batch_size: int, pool_size: int, seed: int, stream: int) -> np.ndarray:
    """Indices into the pool followed by the new fakes. They select the next pool, then the discriminator's batch.

    The pool first fills. After that, each new fake swaps with a random entry with probability 0.5.
    """
    rng, indices = np.random.default_rng([seed, stream, step, 2]), np.arange(pool_size + batch_size)
    for offset in range(batch_size):
        position, fake = step * batch_size + offset, pool_size + offset
        if position < pool_size:
            indices[position] = fake
        elif pool_size and rng.random() < 0.5:
            slot = int(rng.integers(pool_size))
            indices[[slot, fake]] = indices[[fake, slot]]
    return indices.astype(np.int32)


class CycleGANTrainer(TwoDomainTrainer[CycleGANConfig]):
    """The pools are uint8 images in the training state."""

    def __init__(self, config: CycleGANConfig) -> None:
        super().__init__(config, Generator, Discriminator)
        self.adam = Adam(config.learning_rate, beta1=0.5)
        self.batch_size, self.step_count = config.batch, count_steps(config.kimg, config.batch)

    def init_state(self) -> TrainState:
        pool = np.zeros((self.config.pool_size, self.crop_size, self.crop_size, self.channels), np.uint8)
        return super().init_state() | {f"{domain}_pool": pool for domain in OTHER_DOMAIN}

    def get_batch(self, step: int) -> Batch:
        pool_size, seed = self.config.pool_size, self.config.seed
        return super().get_batch(step) | {
            f"{domain}_pool": sample_pool_indices(step, self.batch_size, pool_size, seed, stream)
            for stream, domain in enumerate(OTHER_DOMAIN)
        }

    def get_update_fns(self, step: int) -> list[UpdateFn]:
        return [self._update_networks]

    def _compute_generator_terms(self, reals: Batch) -> tuple[Batch, Scalars]:
        """The fakes, and each loss summed over both domains."""
        fakes, terms = {}, defaultdict[str, Tensor](float)
        for domain, other in OTHER_DOMAIN.items():
            if self.config.identity_weight:  # the norms are per image, so one pass serves both inputs
                outputs = self.generate(ops.concatenate([reals[other], reals[domain]]), domain=domain)
                fakes[domain], copies = ops.split(outputs, 2)
                terms["identity"] += ops.mean(ops.abs(copies - reals[domain]))
            else:
                fakes[domain] = self.generate(reals[other], domain=domain)
            terms["generator"] += compute_adversarial_loss(LOSS, self.discriminate(fakes[domain], domain=domain), True)
            terms["cycle"] += ops.mean(ops.abs(self.generate(fakes[domain], domain=other) - reals[other]))
        return fakes, dict(terms)

    def _compute_discriminator_loss(self, reals: Tensor, fakes: Tensor, domain: str) -> Tensor:
        real_logits, fake_logits = ops.split(self.discriminate(ops.concatenate([reals, fakes]), domain=domain), 2)
        return (
            compute_adversarial_loss(LOSS, real_logits, True) + compute_adversarial_loss(LOSS, fake_logits, False)
        ) / 2

    def _update_networks(self, state: TrainState, batch: Batch, _: RandomStream) -> tuple[TrainState, Scalars]:
        config = self.config
        reals = {domain: self.normalize_pixels(batch[domain]) for domain in OTHER_DOMAIN}
        rate = compute_linear_decay(batch["step"], self.step_count, config.decay)

        def compute_generator_loss(weights: Tensor) -> tuple[Tensor, tuple[Batch, Scalars]]:
            with self.g.bind_vector(weights), self.d.bind_vector(state["d"]["weights"]):
                fakes, terms = self._compute_generator_terms(reals)
            total = terms["generator"] + config.cycle_weight * terms["cycle"]
            total += config.identity_weight * terms.get("identity", 0.0)
            return total, (fakes, terms)

        gradient, (fakes, scalars) = compute_gradient(compute_generator_loss, state["g"]["weights"])
        changes = {"g": self.adam.apply_gradient(state["g"], gradient, rate)}
        sampled_fakes = {}
        for domain, images in fakes.items():
            name = f"{domain}_pool"
            reordered = ops.take(ops.concatenate([state[name], quantize_images(images)]), batch[name], axis=0)
            changes[name] = reordered[: config.pool_size]
            sampled_fakes[domain] = normalize_images(reordered[config.pool_size :])

        def compute_discriminator_loss(weights: Tensor) -> tuple[Tensor, Tensor]:
            with self.d.bind_vector(weights):
                loss = sum(self._compute_discriminator_loss(reals[name], sampled_fakes[name], name) for name in reals)
            return loss, loss

        gradient, scalars["discriminator"] = compute_gradient(compute_discriminator_loss, state["d"]["weights"])
        return changes | {"d": self.adam.apply_gradient(state["d"], gradient, rate)}, scalars
