"""The default recipe's training: denoising, conditioned on the class."""

import numpy as np

from ganline.backend.interface import (
    RandomStream,
    Tensor,
    compile_function,
    compute_gradient,
    map_in_batches,
    ops,
    split_across_cores,
)
from ganline.models.stargan.base_trainer import ExpressionTrainer
from ganline.models.stargan.config import ResolvedConfig
from ganline.models.stargan.denoiser import ERROR_SCALE
from ganline.models.stargan.editor import MAX_SIGMA, MIN_SIGMA, measure_images
from ganline.models.stargan.regions import compute_regions
from ganline.nn.functional import normalize_images, resize_images
from ganline.training.adam import Adam, compute_linear_decay
from ganline.training.checkpoints import TrainState
from ganline.training.ema import update_ema
from ganline.training.trainer import Batch, Scalars, UpdateFn

MAX_FITTED_IMAGES = 15_000  # for the prior and the regions
UNLABELLED_FRACTION = 0.15  # guidance needs an estimate without the class
BACKGROUND_WEIGHT = 0.1
WARMUP_STEPS = 50


def _standardize_pixels(pixels: Tensor) -> Tensor:
    images = normalize_images(pixels)
    mean, contrast = measure_images(images)
    return (images - mean) / contrast


class DiffusionTrainer(ExpressionTrainer):
    def __init__(self, config: ResolvedConfig) -> None:
        super().__init__(config)
        self.adam = Adam(config.learning_rate, beta2=0.99)
        prior, limit = self.generator.denoiser.prior, MAX_FITTED_IMAGES // len(self.class_indices)
        samples = [self.images.pixels[indices[:: -(-len(indices) // limit)]] for indices in self.class_indices]
        repainted, opacity = compute_regions(samples, config.repaint_threshold)
        self.generator.repainted.assign(repainted)
        self.generator.opacity.assign(opacity)
        self.loss_weights = (opacity + BACKGROUND_WEIGHT) / (opacity.mean() + BACKGROUND_WEIGHT)
        prepare = compile_function(lambda pixels: resize_images(_standardize_pixels(pixels), prior.size))
        mirrored = (np.concatenate([pixels, pixels[:, :, ::-1]]) for pixels in samples)
        prior.fit_classes([np.stack(list(map_in_batches(prepare, 64, pixels))) for pixels in mirrored])
        self.frozen = [self.generator]
        if config.score_samples:
            self.compute_score = self.make_score_fn()

    def init_state(self) -> TrainState:
        g = self.g.get_vector()
        return {"g": self.adam.init_state(g), "g_ema": g}

    def get_batch(self, step: int) -> Batch:
        batch = super().get_batch(step)
        is_unlabelled = np.random.default_rng([self.config.seed, step, 1]).random(self.batch_size) < UNLABELLED_FRACTION
        is_unlabelled |= batch["labels"] < 0
        return batch | {"labels": np.where(is_unlabelled, len(self.class_indices), batch["labels"]).astype(np.int32)}

    def get_update_fns(self, step: int) -> list[UpdateFn]:
        return [self._update_denoiser]

    def _update_denoiser(self, state: TrainState, batch: Batch, random: RandomStream) -> tuple[TrainState, Scalars]:
        config, images = self.config, _standardize_pixels(batch["pixels"])
        sigmas = MIN_SIGMA * ops.exp(np.log(MAX_SIGMA / MIN_SIGMA, dtype=np.float32) * random.uniform(config.batch, 1))
        levels = sigmas[..., None, None]
        noisy = images + levels * random.normal(*images.shape)

        def compute_loss(weights: Tensor) -> tuple[Tensor, Tensor]:
            with self.g.bind_vector(weights):
                errors = split_across_cores(self.generator.denoiser, noisy, batch["labels"], sigmas) - images
            loss = ops.mean(ops.square(errors / ERROR_SCALE) / levels * self.loss_weights)
            return loss, loss

        gradient, loss = compute_gradient(compute_loss, state["g"]["weights"])
        warmup = ops.minimum((batch["step"] + 1) / WARMUP_STEPS, 1.0)
        rate = warmup * compute_linear_decay(batch["step"], self.step_count, config.decay)
        g = self.adam.apply_gradient(state["g"], gradient, rate)
        g_ema = update_ema(state["g_ema"], g["weights"], config.ema_kimg * 1000 / config.batch, batch["step"])
        return {"g": g, "g_ema": g_ema}, {"denoising": loss}
