"""DiscoGAN's training updates."""

from ganline.backend.interface import RandomStream, Tensor, compile_function, compute_gradient, ops
from ganline.models.discogan.config import DiscoGANConfig
from ganline.models.discogan.networks import BatchNorm, Discriminator, Generator, use_batch_statistics
from ganline.models.two_domain.trainer import OTHER_DOMAIN, TwoDomainTrainer
from ganline.nn.losses import compute_adversarial_loss
from ganline.training.adam import Adam, OptimizerState
from ganline.training.checkpoints import TrainState
from ganline.training.config import count_steps
from ganline.training.trainer import Batch, Scalars, UpdateFn

STATISTICS_PIXELS = 256 * 64**2  # of the training crops that give a stored generator its batch norm statistics


class DiscoGANTrainer(TwoDomainTrainer[DiscoGANConfig]):
    def __init__(self, config: DiscoGANConfig) -> None:
        super().__init__(config, Generator, Discriminator)
        self.adam = Adam(config.learning_rate, beta1=0.5)
        self.batch_size, self.step_count = config.batch, count_steps(config.kimg, config.batch)
        self.norms = [layer for layer in self.generate._flatten_layers() if isinstance(layer, BatchNorm)]
        self._measure_statistics = compile_function(self._compute_statistics)

    def get_update_fns(self, step: int) -> list[UpdateFn]:
        return [self._update_generators if step % self.config.discriminator_every else self._update_discriminators]

    def render_preview(self, state: TrainState) -> Tensor:
        with use_batch_statistics():
            return super().render_preview(state)

    def assign_weights(self, state: TrainState) -> None:
        """The norms' statistics are measured with these weights, so they do not lag as a moving average would."""
        super().assign_weights(state)
        count = max(STATISTICS_PIXELS // self.crop_size**2, 1)
        batch = {name: self.sample_crops(name, 0, min(count, len(self.indices[name]))) for name in OTHER_DOMAIN}
        statistics = self._measure_statistics(state["g"]["weights"], batch)
        for norm, (mean, variance) in zip(self.norms, statistics, strict=True):
            norm.mean.assign(mean)
            norm.variance.assign(variance)

    def _compute_statistics(self, weights: Tensor, batch: Batch) -> list[tuple[Tensor, Tensor]]:
        with self.g.bind_vector(weights), use_batch_statistics() as statistics:
            self._translate(self._get_reals(batch))
        return [statistics[norm] for norm in self.norms]

    def _get_reals(self, batch: Batch) -> Batch:
        return {domain: self.normalize_pixels(batch[domain]) for domain in OTHER_DOMAIN}

    def _translate(self, images: Batch) -> Batch:
        """Each domain's images, generated from those of the other."""
        return {domain: self.generate(images[other], domain=domain) for domain, other in OTHER_DOMAIN.items()}

    def _apply_gradient(self, state: OptimizerState, gradient: Tensor) -> OptimizerState:
        return self.adam.apply_gradient(state, gradient + self.config.weight_decay * state["weights"])

    def _update_discriminators(self, state: TrainState, batch: Batch, _: RandomStream) -> tuple[TrainState, Scalars]:
        reals = self._get_reals(batch)
        with self.g.bind_vector(state["g"]["weights"]), use_batch_statistics():
            fakes = self._translate(reals)

        def compute_loss(weights: Tensor) -> tuple[Tensor, Scalars]:
            with self.d.bind_vector(weights), use_batch_statistics():
                loss = 0.5 * sum(
                    compute_adversarial_loss("log", self.discriminate(images[domain], domain=domain)[0], is_real)
                    for images, is_real in ((reals, True), (fakes, False))
                    for domain in OTHER_DOMAIN
                )
            return loss, {"discriminator": loss}

        gradient, scalars = compute_gradient(compute_loss, state["d"]["weights"])
        return {"d": self._apply_gradient(state["d"], gradient)}, scalars

    def _compute_generator_terms(self, reals: Batch) -> Scalars:
        fakes = self._translate(reals)
        terms = dict.fromkeys(("generator", "feature_matching", "cycle"), 0.0)
        for domain, reconstructions in self._translate(fakes).items():
            logits, fake_means = self.discriminate(fakes[domain], domain=domain)
            _, real_means = self.discriminate(reals[domain], domain=domain)
            terms["generator"] += compute_adversarial_loss("log", logits, real=True)
            for real_mean, fake_mean in zip(real_means, fake_means, strict=True):
                terms["feature_matching"] += ops.mean(ops.square(real_mean - fake_mean))
            # The published fractions assume pixels in 0..1.
            terms["cycle"] += ops.mean(ops.square((reconstructions - reals[domain]) / 2))
        return terms

    def _update_generators(self, state: TrainState, batch: Batch, _: RandomStream) -> tuple[TrainState, Scalars]:
        config, reals = self.config, self._get_reals(batch)
        fraction = ops.where(batch["step"] < config.warmup_steps, config.warmup_cycle_fraction, config.cycle_fraction)

        def compute_loss(weights: Tensor) -> tuple[Tensor, Scalars]:
            with self.g.bind_vector(weights), self.d.bind_vector(state["d"]["weights"]), use_batch_statistics():
                terms = self._compute_generator_terms(reals)
            adversarial_loss = (1 - config.feature_fraction) * terms["generator"]
            adversarial_loss += config.feature_fraction * terms["feature_matching"]
            return (1 - fraction) * adversarial_loss + fraction * terms["cycle"], terms

        gradient, scalars = compute_gradient(compute_loss, state["g"]["weights"])
        return {"g": self._apply_gradient(state["g"], gradient)}, scalars
