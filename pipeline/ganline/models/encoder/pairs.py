"""Generated images with their latents: the training data of an encoder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ganline.io.dataset import Row, assign_split, write_dataset
from ganline.io.images import encode_png
from ganline.models.encoder.config import PairsConfig
from ganline.models.stylegan2.inference import StyleGAN2

CHUNK_SIZE = 256
PER_LAYER_FRACTION = 0.2  # of a mixed latent, the part that differs from layer to layer


def _generate_rows(gan: StyleGAN2, config: PairsConfig) -> Iterator[Row]:
    num_ws, z_dim = gan.generator.num_ws, gan.generator.z_dim
    licence = "; ".join(gan.model.card["licences"])
    for start in range(0, config.count, CHUNK_SIZE):
        random = np.random.default_rng([config.seed, start])
        labels = gan.assign_labels(range(start, start + CHUNK_SIZE))
        z = random.standard_normal((CHUNK_SIZE * (num_ws + 1), z_dim))
        w = gan.map_latents(z, labels.repeat(num_ws + 1)).reshape(CHUNK_SIZE, num_ws + 1, -1)
        fraction = PER_LAYER_FRACTION * (random.random((CHUNK_SIZE, 1, 1)) < config.mixed)
        latents = gan.truncate(w[:, :1] + fraction * (w[:, 1:] - w[:, :1]), config.psi).astype("<f4")
        images = gan.draw(latents, noise_seed=int(random.integers(2**32)))
        for index, label, latent, image in zip(range(start, config.count), labels, latents, images, strict=False):
            name, class_name = f"{index:08d}", gan.classes[label] if gan.classes else ""
            split = assign_split(name, config.holdout)
            yield Row(name, encode_png(image), class_name, split, licence=licence, latent=latent.tobytes())


def sample_pairs(config: PairsConfig, output_directory: Path) -> None:
    gan = StyleGAN2(config.generator)
    write_dataset(
        output_directory,
        tqdm(_generate_rows(gan, config), str(output_directory), config.count, unit="img", disable=None),
        size=gan.generator.size,
        channels=gan.generator.channels,
        provenance={"generator_sha256": gan.model.digest} | config.model_dump(exclude={"generator", "count"}),
    )
