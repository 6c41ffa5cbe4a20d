"""What both trainers of a `stargan` run share: the generator, batches, previews and the score."""

import functools
import logging
from collections.abc import Callable

import numpy as np

from ganline.backend.interface import Tensor, compile_function, map_in_batches
from ganline.metrics.proxy_kid import ProxyKID
from ganline.models.stargan.config import ResolvedConfig
from ganline.models.stargan.networks import create_generator
from ganline.nn.block import FlatParameters
from ganline.nn.functional import normalize_images, quantize_images
from ganline.training.batches import (
    flip_randomly,
    sample_balanced_indices,
    sample_batch_indices,
    select_preview_indices,
)
from ganline.training.checkpoints import TrainState
from ganline.training.config import count_steps
from ganline.training.trainer import NARROW_WIDTH, Batch, Trainer

logger = logging.getLogger(__name__)

MIN_CLASS_IMAGES = 20


class ExpressionTrainer(Trainer[ResolvedConfig]):
    def __init__(self, config: ResolvedConfig) -> None:
        super().__init__(config, is_narrow=config.width <= NARROW_WIDTH)
        self.generator = create_generator(**self.architecture["generator"], dtype=self.dtype)
        self.networks, self.g = {"generator": self.generator}, FlatParameters(self.generator)
        self.batch_size, self.step_count = config.batch, count_steps(config.kimg, config.batch)
        self.images, class_count = self.datasets["dataset"].read("train"), self.architecture["generator"]["classes"]
        self.class_indices = [np.flatnonzero(self.images.labels == label) for label in range(class_count)]
        for name, indices in zip(self.datasets["dataset"].classes, self.class_indices, strict=True):
            if len(indices) < MIN_CLASS_IMAGES:
                logger.warning("Class %r has only %d training images, too few to learn it well.", name, len(indices))

    def make_score_fn(self) -> Callable[[TrainState], float]:
        """Per class, since over the pooled classes a generator that changes nothing would score best."""
        proxy, translate = (
            ProxyKID(self.config.score_samples, self.config.score_weights),
            compile_function(self._translate_ema, [self.generator]),
        )
        pixels, class_count, tasks = self.images.pixels, len(self.class_indices), []
        for label, indices in enumerate(self.class_indices):
            measure = proxy.make_distance_fn(pixels[proxy.subsample_rows(indices, class_count)])
            sources = proxy.subsample_rows(np.flatnonzero(self.images.labels != label), class_count)
            tasks.append((measure, pixels[sources], np.full(len(sources), label)))

        def compute_score(state: TrainState) -> float:
            translate_all = functools.partial(map_in_batches, functools.partial(translate, state), self.batch_size)
            return float(np.mean([measure(translate_all(faces, labels)) for measure, faces, labels in tasks]))

        return compute_score

    def get_batch(self, step: int) -> Batch:
        size, seed = self.batch_size, self.config.seed
        if self.config.balanced:
            indices = sample_balanced_indices(step, size, self.class_indices, seed)
        else:
            indices = sample_batch_indices(step, size, len(self.images.ids), seed)
        return {"pixels": flip_randomly(self.images.pixels[indices], step, seed), "labels": self.images.labels[indices]}

    def assign_weights(self, state: TrainState) -> None:
        self.g.assign_vector(state["g_ema"])

    def render_preview(self, state: TrainState) -> Tensor:
        indices = select_preview_indices(len(self.images.ids))
        targets = (self.images.labels[indices] + 1) % len(self.class_indices)
        return self._translate_ema(state, self.images.pixels[indices], targets)

    def _translate_ema(self, state: TrainState, faces: Tensor, labels: Tensor) -> Tensor:
        with self.g.bind_vector(state["g_ema"]):
            return quantize_images(self.generator(normalize_images(faces), labels))
