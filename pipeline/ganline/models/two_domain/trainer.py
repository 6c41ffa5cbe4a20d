"""The networks, optimizer state and batches of a two-domain trainer."""

from collections.abc import Callable

import numpy as np

from ganline.backend.interface import Tensor
from ganline.models.two_domain.config import TwoDomainConfig
from ganline.models.two_domain.networks import NetworkPair
from ganline.nn.block import Block, FlatParameters
from ganline.nn.functional import convert_to_rgb, normalize_images, quantize_images
from ganline.training.adam import Adam
from ganline.training.batches import crop_randomly, flip_randomly, sample_batch_indices, select_preview_indices
from ganline.training.checkpoints import TrainState
from ganline.training.trainer import Batch, Trainer

OTHER_DOMAIN = {"source": "target", "target": "source"}


class TwoDomainTrainer[Config: TwoDomainConfig](Trainer[Config]):
    """A generator is indexed by the domain of its output."""

    adam: Adam

    def __init__(
        self, config: Config, generator_class: Callable[..., Block], discriminator_class: Callable[..., Block]
    ) -> None:
        super().__init__(config)
        generators = [generator_class(**self.architecture["generator"], dtype=self.dtype) for _ in range(2)]
        discriminators = [discriminator_class(**self.architecture["discriminator"], dtype=self.dtype) for _ in range(2)]
        self.generate, self.discriminate = NetworkPair(*generators), NetworkPair(*discriminators)
        self.g, self.d = FlatParameters(self.generate), FlatParameters(self.discriminate)
        self.networks = {
            "generator": generators[1],
            "inverse_generator": generators[0],
            "discriminator": discriminators[1],
            "inverse_discriminator": discriminators[0],
        }
        self.crop_size, self.channels = config.get_crop_size(self.inputs), config.get_channel_count(self.inputs)
        self.pixels: dict[str, np.ndarray] = {}
        self.indices: dict[str, np.ndarray] = {}  # of each domain's rows in `pixels`
        for domain, class_name in config.get_class_names().items():
            dataset = self.datasets[domain]
            images = dataset.read("train")
            self.pixels[domain], self.indices[domain] = images.pixels, np.arange(len(images.ids))
            if class_name:
                self.indices[domain] = np.flatnonzero(images.labels == dataset.classes.index(class_name))

    def init_state(self) -> TrainState:
        return {"g": self.adam.init_state(self.g.get_vector()), "d": self.adam.init_state(self.d.get_vector())}

    def sample_crops(self, domain: str, step: int, count: int) -> np.ndarray:
        seed, stream, indices = self.config.seed, list(OTHER_DOMAIN).index(domain), self.indices[domain]
        images = self.pixels[domain][indices[sample_batch_indices(step, count, len(indices), seed, stream)]]
        return flip_randomly(crop_randomly(images, self.crop_size, step, seed, stream), step, seed)

    def get_batch(self, step: int) -> Batch:
        return {domain: self.sample_crops(domain, step, self.batch_size) for domain in OTHER_DOMAIN}

    def normalize_pixels(self, pixels: Tensor) -> Tensor:
        """Convert uint8 images of either domain to the networks' range and channel count."""
        images = normalize_images(pixels)
        return convert_to_rgb(images) if self.channels == 3 else images

    def render_preview(self, state: TrainState) -> Tensor:
        pixels, indices = self.pixels["source"], self.indices["source"]
        size = pixels.shape[1] - pixels.shape[1] % self.config.size_multiple
        images = self.normalize_pixels(pixels[indices[select_preview_indices(len(indices))], :size, :size])
        with self.g.bind_vector(state["g"]["weights"]):
            return quantize_images(self.generate(images, domain="target"))

    def assign_weights(self, state: TrainState) -> None:
        self.g.assign_vector(state["g"]["weights"])
        self.d.assign_vector(state["d"]["weights"])
