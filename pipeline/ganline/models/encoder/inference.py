"""Using a trained encoder."""

from pathlib import Path

import numpy as np

from ganline.backend.interface import compile_function, map_in_batches
from ganline.config.errors import UserError
from ganline.io.model_store import StoredModel, open_model
from ganline.models.encoder.networks import EncoderNetwork
from ganline.nn.block import assign_named_tensors
from ganline.nn.functional import normalize_images


class Encoder:
    def __init__(self, directory: Path | str) -> None:
        self.model = open_model(directory, "encoder")
        network = EncoderNetwork(**self.model.architecture["encoder"])
        assign_named_tensors(network, "encoder", self.model.load_tensors(), directory)
        self._encode = compile_function(lambda pixels: network(normalize_images(pixels)), [network])

    def require_generator(self, generator: StoredModel) -> None:
        if self.model.card["data"]["pairs"]["made"]["generator_sha256"] != generator.digest:
            raise UserError(
                f"{self.model.directory} was trained for another generator than {generator.directory}. "
                "Train an encoder for this one, or project without an encoder."
            )

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        """From uint8 images at the generator's size to (n, num_ws, w_dim) latents."""
        return np.stack(list(map_in_batches(self._encode, 32, pixels)))
