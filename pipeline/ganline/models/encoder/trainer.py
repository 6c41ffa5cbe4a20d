"""The encoder's three phases: one w per image, then one w per layer, then a loss on the generated image."""

import bisect
import functools
import itertools

import numpy as np

from ganline.backend.interface import RandomStream, Tensor, compile_function, compute_gradient, map_in_batches, ops
from ganline.models.encoder.config import EncoderConfig
from ganline.models.encoder.networks import EncoderNetwork
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.nn.block import Block, FlatParameters
from ganline.nn.functional import compute_image_means, normalize_images, quantize_images
from ganline.nn.image_loss import ImageLoss
from ganline.nn.image_loss_config import ImageLossConfig
from ganline.nn.pretrained.weights import Weights
from ganline.training.adam import Adam
from ganline.training.batches import sample_batch_indices, select_preview_indices
from ganline.training.checkpoints import TrainState
from ganline.training.config import count_steps
from ganline.training.trainer import Batch, Scalars, Trainer, UpdateFn

WARM_UP_STEPS = 30  # Adam's first steps move every pretrained weight by the full learning rate
LATENT_WEIGHT = 0.2  # beside the image loss, which alone would let predictions leave W
HELD_OUT_PAIRS = 1024


class EncoderTrainer(Trainer[EncoderConfig]):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__(config)
        pairs, self.generator = (self.datasets["pairs"], StyleGAN2(config.generator).build_generator(self.dtype))
        images = pairs.read("train")
        self.pixels, self.latents = (images.pixels, images.latents.reshape(len(images.ids), self.generator.num_ws, -1))
        self.encoder = EncoderNetwork(**self.architecture["encoder"], dtype=self.dtype)
        self.encoder.backbone.load(Weights(config.network, config.weights))
        self.encoder.w_avg.assign(self.latents[:, 0].mean(axis=0))
        self.encoder.w_spread.assign(np.sqrt(self.latents[:, 0].var(axis=0).mean()))
        self.networks, self.parameters = {"encoder": self.encoder}, FlatParameters(self.encoder)
        self.adam, self.batch_size = Adam(config.learning_rate), config.batch
        lengths = (config.w_kimg, config.w_plus_kimg, config.image_kimg)
        *self.phase_starts, self.step_count = itertools.accumulate(count_steps(kimg, config.batch) for kimg in lengths)
        self.phase_updates: list[UpdateFn] = [
            functools.partial(self._update_encoder, per_layer=index > 0, uses_image_loss=index == 2)
            for index in range(3)
        ]
        self.frozen: list[Block] = [self.generator]
        if config.image_kimg:
            self.image_loss = ImageLoss(ImageLossConfig(weights=config.vgg_weights, precision=config.precision))
            self.frozen += self.image_loss.networks
        if pairs.select_indices("test"):
            # In pixel space, which is comparable across the three phases.
            held_out = pairs.read("test", HELD_OUT_PAIRS).pixels
            compute_errors = compile_function(self._compute_pixel_errors, [self.generator])
            self.patience = config.patience
            self.compute_score = lambda state: float(
                np.mean(list(map_in_batches(functools.partial(compute_errors, state), config.batch, held_out)))
            )

    def init_state(self) -> TrainState:
        return {"encoder": self.adam.init_state(self.parameters.get_vector())}

    def get_batch(self, step: int) -> Batch:
        indices = sample_batch_indices(step, self.batch_size, len(self.latents), self.config.seed)
        return {"pixels": self.pixels[indices], "latents": self.latents[indices]}

    def get_update_fns(self, step: int) -> list[UpdateFn]:
        return [self.phase_updates[bisect.bisect_right(self.phase_starts, step)]]

    def render_preview(self, state: TrainState) -> Tensor:
        """Four training images, each beside the image of its predicted latent."""
        pixels = self.pixels[select_preview_indices(len(self.latents))[:4]]
        pairs = ops.stack([pixels, quantize_images(self._reconstruct_images(state, pixels))], axis=1)
        return ops.reshape(pairs, (-1, *pixels.shape[1:]))

    def assign_weights(self, state: TrainState) -> None:
        self.parameters.assign_vector(state["encoder"]["weights"])

    def _reconstruct_images(self, state: TrainState, pixels: Tensor) -> Tensor:
        with self.parameters.bind_vector(state["encoder"]["weights"]):
            return self.generator(self.encoder(normalize_images(pixels)))

    def _compute_pixel_errors(self, state: TrainState, pixels: Tensor) -> Tensor:
        return compute_image_means(ops.abs(self._reconstruct_images(state, pixels) - normalize_images(pixels)))

    def _update_encoder(
        self, state: TrainState, batch: Batch, _: RandomStream, *, per_layer: bool, uses_image_loss: bool
    ) -> tuple[TrainState, Scalars]:
        images = normalize_images(batch["pixels"])
        target = self.image_loss.compute_features(images) if uses_image_loss else {}

        def compute_loss(weights: Tensor) -> tuple[Tensor, Scalars]:
            with self.parameters.bind_vector(weights):
                predicted = self.encoder(images, per_layer=per_layer)
            latent_error = ops.mean(ops.square((predicted - batch["latents"]) / self.encoder.w_spread))  # 1 for w_avg
            if not uses_image_loss:
                return latent_error, {"latent_error": latent_error}
            image_error = ops.mean(self.image_loss(self.generator(predicted), target))
            return image_error + LATENT_WEIGHT * latent_error, {
                "latent_error": latent_error,
                "image_error": image_error,
            }

        gradient, scalars = compute_gradient(compute_loss, state["encoder"]["weights"])
        rate = ops.minimum((batch["step"] + 1) / WARM_UP_STEPS, 1.0) / (3 if per_layer else 1)
        return {"encoder": self.adam.apply_gradient(state["encoder"], gradient, rate)}, scalars
