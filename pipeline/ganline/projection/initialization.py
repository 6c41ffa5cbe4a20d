"""Initial latents: the model's average, a custom average, earlier results or an encoder's prediction."""

import logging
from pathlib import Path

import numpy as np

from ganline.config.errors import UserError
from ganline.io.model_store import CARD
from ganline.models.encoder.inference import Encoder
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.projection.targets import Target

logger = logging.getLogger(__name__)


class LatentInitializer:
    """`path` is an encoder, a directory of NAME.npy, a file with one latent to use as the average, or None."""

    def __init__(self, path: Path | None, gan: StyleGAN2) -> None:
        self.gan, self.encoder, self.average, self.directory = gan, None, None, None
        if path and path.is_file():
            self.average = self._read_single_latent(path)
        elif path and not (path / CARD).exists() and any(path.glob("*.npy")):
            self.directory = path
        elif path:
            self.encoder = Encoder(path)
            self.encoder.require_generator(gan.model)

    def _read_single_latent(self, path: Path) -> np.ndarray:
        if len(latents := self.gan.read_latents(path)) > 1:
            raise UserError(f"{path} holds {len(latents)} latents. Name a file with one initial latent.")
        return latents[0]

    def get_saved_latent(self, target: Target) -> np.ndarray | None:
        """Return the earlier result for `target`, or the custom average, or None."""
        if self.directory is None:
            return self.average
        if not (path := self.directory / f"{target.stem}.npy").is_file():
            logger.warning("%s does not exist, so that image starts from the average latent", path)
            return None
        return self._read_single_latent(path)
