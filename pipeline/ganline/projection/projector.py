"""Optimising latents with Adam through the frozen generator."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ganline.backend.interface import (
    RandomStream,
    Tensor,
    compile_function,
    compute_gradient,
    get_dtype_policy,
    make_random_key,
    ops,
    to_device,
    to_numpy,
)
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.nn.functional import compute_image_means, normalize_images
from ganline.nn.image_loss import ImageLoss, LossFeatures
from ganline.projection.config import ProjectionConfig
from ganline.projection.noise import compute_noise_penalty, standardize_noise
from ganline.training.adam import Adam

W_STATISTICS_SAMPLES = 10_000
WARMUP_FRACTION = 0.05  # of the steps
MIN_WARMUP_STEPS = 5  # Adam's first steps move every component by the full learning rate
JITTER_FRACTION = 0.75  # of the steps, over which the jitter decays to 0
IMPROVEMENT_RATIO = 0.99  # for `patience`, a loss must fall to this fraction of its last improvement
VIDEO_FRAMES = 100


class ProjectionResult(NamedTuple):
    latent: np.ndarray  # (num_ws, w_dim)
    noise: list[np.ndarray]  # (size, size, 1) each; empty without `optimise_noise`
    trajectory: np.ndarray  # (n, num_ws, w_dim): the initial latent, then with `video` intermediate ones


class Projector:
    """Optimises offsets from `average` in units of W's standard deviation, so one learning rate suits any model.

    All images of a batch get the same random numbers, so no result depends on its index or on other images.
    """

    def __init__(self, gan: StyleGAN2, config: ProjectionConfig, average: np.ndarray | None = None) -> None:
        self.gan, self.config, self.image_loss = gan, config, ImageLoss(config)
        self.generator = gan.build_generator(get_dtype_policy(config.precision))
        w = gan.sample_w(W_STATISTICS_SAMPLES)
        self.mean, self.std = w.mean(axis=0), w.std(axis=0)
        self.average = np.broadcast_to(
            self.mean if average is None else average, (self.generator.num_ws, len(self.mean))
        )
        self.is_nvidia = config.method == "nvidia"
        self.unit = np.float32(1) if self.is_nvidia else np.sqrt(np.square(self.std).mean())
        self.adam = Adam(config.learning_rate, beta2=0.999 if self.is_nvidia else 0.99)
        frozen = [self.generator, *self.image_loss.networks]
        self._compute_features = compile_function(
            lambda pixels, mask: self.image_loss.compute_features(normalize_images(pixels), mask), frozen
        )
        self._step = compile_function(self._update_state, frozen)

    def _convert_to_latents(self, offsets: Tensor) -> Tensor:
        """Convert an array or a tensor to W+. In W, the single offset is broadcast to all layers."""
        return offsets * self.unit + self.average

    def _resample_outliers(self, offsets: Tensor, random: RandomStream) -> Tensor:
        centre = ((self.mean - self.average) / self.unit)[: offsets.shape[1]]
        std = self.std / self.unit
        is_outlier = ops.abs(offsets - centre) > self.config.clipping * std
        return ops.where(is_outlier, centre + std * random.normal(*offsets.shape[1:]), offsets)

    def _update_state(
        self, state: dict[str, Any], target: LossFeatures, lr_scale: Tensor, jitter: Tensor, key: Tensor
    ) -> dict[str, Any]:
        config, random = self.config, RandomStream(key)

        def compute_loss(variables: list[Tensor]) -> tuple[Tensor, Tensor]:
            offsets, *noise = variables
            jittered = offsets + jitter * random.normal(*offsets.shape[1:]) if config.jitter else offsets
            losses = self.image_loss(self.generator(self._convert_to_latents(jittered), noise=noise), target)
            prior = compute_image_means(ops.square(offsets))
            losses += config.prior_weight * prior + compute_noise_penalty(noise)
            return losses, losses

        variables = [adam_state["weights"] for adam_state in state["adam"]]
        gradients, losses = compute_gradient(compute_loss, variables)
        latent_state, *noise_states = (
            self.adam.apply_gradient(*pair, lr_scale) for pair in zip(state["adam"], gradients, strict=True)
        )
        if config.clipping:
            latent_state["weights"] = self._resample_outliers(latent_state["weights"], random)
        active = state["stalled_steps"] < (config.patience or config.steps + 1)
        improved = ops.logical_and(active, losses < IMPROVEMENT_RATIO * state["reference_loss"])
        # Each image keeps the variables of its lowest loss. NVIDIA's method keeps the last.
        is_best = active if self.is_nvidia else ops.logical_and(active, losses < state["lowest_loss"])
        return {
            "adam": [
                latent_state,
                *(adam_state | {"weights": standardize_noise(adam_state["weights"])} for adam_state in noise_states),
            ],
            "best": [
                ops.where(ops.reshape(is_best, (-1, *[1] * (new.ndim - 1))), new, old)
                for new, old in zip(variables, state["best"], strict=True)
            ],
            "lowest_loss": ops.where(is_best, losses, state["lowest_loss"]),
            "reference_loss": ops.where(improved, losses, state["reference_loss"]),
            "stalled_steps": ops.where(improved, 0, state["stalled_steps"] + 1),
        }

    def _compute_schedule(self, step: int) -> tuple[np.float32, np.float32]:
        """Return the learning rate's multiplier and the jitter's standard deviation at `step`."""
        progress = (step + 1) / (self.config.steps + 1)
        decay = min((1 - progress) / max(self.config.decay, 1e-9), 1)
        jitter = self.config.jitter * np.linalg.norm(self.std) * max(1 - progress / JITTER_FRACTION, 0) ** 2
        warmup = min(progress / WARMUP_FRACTION, (step + 1) / MIN_WARMUP_STEPS, 1)
        lr_scale = warmup * (1 - math.cos(math.pi * decay)) / 2
        return np.float32(lr_scale), np.float32(jitter / self.unit)

    def project(
        self,
        targets: np.ndarray,
        initial_latents: np.ndarray | None = None,
        masks: np.ndarray | None = None,
        on_step: Callable[[int, Callable[[], np.ndarray]], None] | None = None,
    ) -> list[ProjectionResult]:
        """Project one batch.

        Args:
            targets: uint8 images of the generator's size.
            initial_latents: The initial latents. Default: the average latent.
            masks: uint8 masks, (n, size, size, 1), which are 255 where pixels are compared.
            on_step: Receives the number of completed steps, and a function that returns the best latents.
        """
        config, count = self.config, len(targets)
        initial_latents = np.broadcast_to(
            self.average if initial_latents is None else initial_latents, (count, *self.average.shape)
        )
        offsets = (initial_latents - self.average) / self.unit
        variables = [offsets.mean(axis=1, keepdims=True) if config.space == "w" else offsets]
        if config.optimise_noise:
            variables += [
                np.tile(noise_map[..., None], (count, 1, 1, 1)) for noise_map in self.generator.get_fixed_noise()
            ]
        infinity = np.full(count, np.inf, np.float32)
        state = {
            "adam": [self.adam.init_state(variable) for variable in variables],
            "best": variables,
            "lowest_loss": infinity,
        }
        state = to_device(state | {"reference_loss": infinity, "stalled_steps": np.zeros(count, np.int32)})
        target = self._compute_features(targets, None if masks is None else masks / np.float32(255))
        trajectory = [variables[0]]
        for step in range(config.steps and config.steps + 1):  # the extra pass evaluates the last update
            state = self._step(state, target, *self._compute_schedule(step), make_random_key(step))
            if on_step:
                on_step(step, lambda best=state["best"][0]: self._convert_to_latents(np.asarray(best)))  # type: ignore[misc]
            if config.video and step % math.ceil(config.steps / VIDEO_FRAMES) == 0:
                trajectory.append(state["best"][0])
            if config.patience and np.asarray(state["stalled_steps"]).min() >= config.patience:
                break
        best, *noise = to_numpy(state["best"])
        trajectories = self._convert_to_latents(np.stack(to_numpy(trajectory), axis=1))
        return [
            ProjectionResult(
                self._convert_to_latents(best[index]), [maps[index] for maps in noise], trajectories[index]
            )
            for index in range(count)
        ]
