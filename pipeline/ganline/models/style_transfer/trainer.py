"""Averages the Gram matrices of the target images. The optimization happens at inference."""

import math

from ganline.backend.interface import RandomStream, Tensor, ops
from ganline.models.style_transfer.config import StyleTransferConfig
from ganline.models.style_transfer.networks import LAST_LAYER, StyleStatistics, compute_statistics, compute_style_loss
from ganline.nn.block import FlatParameters
from ganline.nn.functional import convert_to_rgb, normalize_images
from ganline.nn.pretrained.vgg import VGG
from ganline.nn.pretrained.weights import Weights
from ganline.training.batches import sample_batch_indices, select_preview_indices
from ganline.training.checkpoints import TrainState
from ganline.training.trainer import Batch, Scalars, Trainer, UpdateFn


class StyleTransferTrainer(Trainer[StyleTransferConfig]):
    def __init__(self, config: StyleTransferConfig) -> None:
        super().__init__(config)
        self.style = StyleStatistics()
        self.networks, self.parameters = {"style": self.style}, FlatParameters(self.style)
        self.vgg = VGG(Weights(config.vgg, config.weights), LAST_LAYER, dtype=self.dtype)
        self.frozen = [self.vgg]
        pixels = self.datasets["target"].read("train").pixels
        image_count = min(config.style_samples or len(pixels), len(pixels))
        self.batch_size, self.step_count = config.batch, math.ceil(image_count / config.batch)
        self.pixels = pixels[sample_batch_indices(0, image_count, len(pixels), config.seed)]

    def init_state(self) -> TrainState:
        return {"grams": self.parameters.get_vector()}

    def get_batch(self, step: int) -> Batch:
        return {"target": self.pixels[sample_batch_indices(step, self.batch_size, len(self.pixels), self.config.seed)]}

    def get_update_fns(self, step: int) -> list[UpdateFn]:
        return [self._update_mean]

    def render_preview(self, state: TrainState) -> Tensor:
        """Some of the images that define the style."""
        return ops.convert_to_tensor(self.pixels[select_preview_indices(len(self.pixels))])

    def assign_weights(self, state: TrainState) -> None:
        self.parameters.assign_vector(state["grams"])

    def _update_mean(self, state: TrainState, batch: Batch, _: RandomStream) -> tuple[TrainState, Scalars]:
        _, grams = compute_statistics(self.vgg, convert_to_rgb(normalize_images(batch["target"])))
        vector = ops.concatenate([ops.ravel(gram) for gram in grams.values()])
        mean = state["grams"] + (vector - state["grams"]) / (batch["step"] + 1)
        with self.parameters.bind_vector(mean):
            return {"grams": mean}, {"style": compute_style_loss(grams, self.style)}
