"""Pivotal tuning (Roich et al., 2021): fit the synthesis network to one image at its fixed latent, the pivot."""

import hashlib
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ganline.backend.interface import (
    Tensor,
    compile_function,
    compute_gradient,
    get_dtype_policy,
    ops,
    resolve_precision,
    to_device,
)
from ganline.io.model_store import CARD, open_model, save_model
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.nn.block import FlatParameters, get_named_tensors
from ganline.nn.functional import normalize_images, quantize_images
from ganline.nn.image_loss import ImageLoss, LossFeatures
from ganline.projection.config import TuningConfig
from ganline.training.adam import Adam


class GeneratorTuner:
    """Each image starts from the model's weights. The mapping network gets no gradient, so W is unchanged."""

    def __init__(self, gan: StyleGAN2, config: TuningConfig) -> None:
        self.gan, self.config, self.image_loss = gan, config, ImageLoss(config)
        self.generator = gan.build_generator(get_dtype_policy(config.precision))
        self.parameters, self.adam = FlatParameters(self.generator), Adam(config.tuning_learning_rate)
        self.initial_weights = self.parameters.get_vector()
        frozen = [self.generator, *self.image_loss.networks]
        self._compute_features = compile_function(
            lambda pixels, mask: self.image_loss.compute_features(normalize_images(pixels), mask), frozen
        )
        self._step = compile_function(self._update_state, frozen)

    def _update_state(self, state: dict[str, Any], pivot: Tensor, target: LossFeatures) -> tuple[Any, Tensor]:
        """Return the next state, and the image of the weights before the update."""

        def compute_loss(weights: Tensor) -> tuple[Tensor, Any]:
            with self.parameters.bind_vector(weights):
                images = self.generator(pivot)
            loss = ops.sum(self.image_loss(images, target))
            return loss, (loss, images)

        weights = state["adam"]["weights"]
        gradient, (loss, images) = compute_gradient(compute_loss, weights)
        is_best = loss < state["lowest_loss"]
        return {
            "adam": self.adam.apply_gradient(state["adam"], gradient),
            "best": ops.where(is_best, weights, state["best"]),
            "lowest_loss": ops.where(is_best, loss, state["lowest_loss"]),
        }, quantize_images(images)

    def _describe_tuning(self, pixels: np.ndarray, latent: np.ndarray, mask: np.ndarray | None) -> dict[str, Any]:
        """The `settings` of the tuned model's card, which identify its weights."""
        content = b"".join(array.tobytes() for array in (pixels, latent, mask) if array is not None)
        return self.config.model_dump(mode="json", include=TuningConfig.model_fields.keys() - {"weights"}) | {
            "precision": resolve_precision(self.config.precision),
            "tuned_from": self.gan.model.digest,
            "tuned_on": hashlib.sha256(content).hexdigest(),
            "faces": self.gan.model.faces or "none",
        }

    def tune_model(
        self,
        directory: Path,
        pixels: np.ndarray,
        latent: np.ndarray,
        mask: np.ndarray | None = None,
        on_step: Callable[[int, Tensor], None] | None = None,
    ) -> None:
        """Save the generator with the lowest loss as a model.

        Args:
            directory: The model directory to create.
            pixels: The uint8 target image, of the generator's size.
            latent: The pivot, (num_ws, w_dim).
            mask: uint8 of (size, size, 1), which is 255 where pixels are compared.
            on_step: Receives the number of completed steps, and the current image as a batch of one.
        """
        weights = self.initial_weights
        state = to_device({"adam": self.adam.init_state(weights), "best": weights, "lowest_loss": np.float32(np.inf)})
        target = self._compute_features(pixels[None], None if mask is None else mask[None] / np.float32(255))
        for step in range(self.config.tuning_steps + 1):  # the extra pass evaluates the last update
            state, images = self._step(state, latent[None], target)
            if on_step:
                on_step(step, images)
        self.parameters.assign_vector(np.asarray(state["best"]))
        base = self.gan.model
        save_model(
            directory,
            "stylegan2",
            get_named_tensors(self.generator, "generator"),
            architecture={"generator": base.architecture["generator"], "discriminator": None},
            settings=self._describe_tuning(pixels, latent, mask),
            data=base.card["data"],
            licences=base.card["licences"],
        )

    def find_or_tune_model(
        self, preferred: Path, pixels: np.ndarray, latent: np.ndarray, mask: np.ndarray | None
    ) -> Path:
        """Like `tune_model`, into `preferred` or else the first unused `preferred-N`. An equal model is reused."""
        settings = self._describe_tuning(pixels, latent, mask)
        directory = preferred
        for index in itertools.count(2):
            if not directory.exists():
                self.tune_model(directory, pixels, latent, mask)
            if (directory / CARD).is_file() and open_model(directory).card["settings"] == settings:
                break
            directory = preferred.with_name(f"{preferred.name}-{index}")
        return directory
