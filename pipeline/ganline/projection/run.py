"""Projecting many images in batches, and writing the results."""

import json
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ganline.backend.interface import framework, resolve_precision
from ganline.io.code import compute_run_key
from ganline.io.files import compute_sha256
from ganline.io.image_grid import make_image_grid
from ganline.io.images import encode_png
from ganline.io.outputs import OutputDirectory
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.nn.pretrained.weights import resolve_weights_file
from ganline.projection.cache import ProjectionCache, read_entry, write_entry
from ganline.projection.config import ProjectionConfig
from ganline.projection.initialization import LatentInitializer
from ganline.projection.projector import ProjectionResult, Projector
from ganline.projection.results import ResultRenderer
from ganline.projection.targets import Target
from ganline.projection.tuning import GeneratorTuner

GRID_COLUMNS = 12


def get_even_batch_size(image_count: int, max_batch_size: int) -> int:
    """Return the batch size that needs the least padding, as a multiple of the device count."""
    batch_size = math.ceil(image_count / math.ceil(image_count / max_batch_size))
    return batch_size + -batch_size % framework.count


def stack_masks(targets: list[Target]) -> np.ndarray | None:
    """Return the masks of `targets`, with a white one where a target has none, or None if none has one."""
    if all(target.mask is None for target in targets):
        return None
    white = np.full((*targets[0].pixels.shape[:2], 1), 255, np.uint8)
    return np.stack([white if target.mask is None else target.mask for target in targets])


def compute_cache_key(gan: StyleGAN2, initializer: LatentInitializer, config: ProjectionConfig) -> str:
    """Hash what all images of a run share. Files count by content, and `precision` as it is resolved."""
    ignored = {"batch", "weights", "tuning_steps", "tuning_learning_rate"}
    settings = config.model_dump(include=ProjectionConfig.model_fields.keys() - ignored)
    digests = [
        gan.model.digest,
        gan.class_name,
        initializer.encoder and initializer.encoder.model.digest,
        config.needs_vgg and compute_sha256(resolve_weights_file("vgg16", config.weights)),
    ]
    return compute_run_key(__name__, settings | {"precision": resolve_precision(config.precision)}, digests)


def _generate_results(
    projector: Projector, initializer: LatentInitializer, targets: list[Target], cache_directory: Path
) -> Iterator[tuple[ProjectionResult, float]]:
    """Yield each target's result and its duration in seconds, in order, from the cache where possible."""
    config, gan = projector.config, projector.gan
    cache = ProjectionCache(cache_directory, compute_cache_key(gan, initializer, config))
    saved_latents = [initializer.get_saved_latent(target) for target in targets]
    entry_paths = [
        cache.get_entry_path(target.pixels, target.mask, latent, initializer.average)
        for target, latent in zip(targets, saved_latents, strict=True)
    ]
    pending = [index for index, path in enumerate(entry_paths) if read_entry(path) is None]
    batch_size = get_even_batch_size(len(pending) or 1, gan.batch if config.batch == "auto" else config.batch)
    masks = stack_masks(targets)

    for entry_path in entry_paths:
        while not (entry := read_entry(entry_path)):
            start_time, indices, pending = time.monotonic(), pending[:batch_size], pending[batch_size:]
            padded = indices + indices[-1:] * (batch_size - len(indices))  # one shape, so one compilation
            pixels = np.stack([targets[index].pixels for index in padded])
            if initializer.encoder:
                latents = initializer.encoder.encode(pixels)
            else:
                selected = (saved_latents[index] for index in padded)
                latents = np.stack([projector.average if latent is None else latent for latent in selected])
            results = projector.project(pixels, latents, None if masks is None else masks[padded])
            seconds = (time.monotonic() - start_time) / len(indices)
            for index, result in zip(indices, results, strict=False):
                write_entry(entry_paths[index], result, seconds)
        yield entry


def project_targets(
    gan: StyleGAN2,
    initializer: LatentInitializer,
    targets: list[Target],
    config: ProjectionConfig,
    output_directory: Path,
    cache_directory: Path,
) -> dict[str, Any]:
    """Write each target's files as soon as it is projected, then `summary/`. Return the mean metrics.

    Args:
        gan: The model to invert.
        initializer: The source of the initial latents.
        targets: The images, cropped to the model's size.
        config: The optimiser's settings.
        output_directory: Receives the results.
        cache_directory: Holds finished results, from which an interrupted run resumes.
    """
    projector = Projector(gan, config, initializer.average)
    renderer, outputs = ResultRenderer(projector), OutputDirectory(output_directory)
    metrics, grid_columns, total_seconds = {}, list[np.ndarray](), 0.0
    tuner = GeneratorTuner(gan, config) if config.tuning_steps else None
    results = _generate_results(projector, initializer, targets, cache_directory)
    for target, (result, seconds) in zip(tqdm(targets, unit="img", disable=None), results, strict=True):
        images = renderer.render_images(target, result)
        stem = outputs.write(target.stem, renderer.encode_files(target, result, images[2]))
        metrics[stem] = renderer.compute_metrics(images)
        if tuner:
            directory = tuner.find_or_tune_model(
                output_directory / "tuned" / stem, target.pixels, result.latent, target.mask
            )
            tuned_image = StyleGAN2(directory).generate_images(result.latent)
            OutputDirectory(directory.parent).write_images([(directory.name, tuned_image)])
            tuned_metrics = renderer.compute_metrics(np.stack([*images[:2], tuned_image]))
            metrics[stem] |= {
                f"{key}_tuned": value for key, value in tuned_metrics.items() if f"{key}_of_guess" in tuned_metrics
            }
        total_seconds += seconds
        if len(grid_columns) < GRID_COLUMNS:
            grid_columns.append(images)
    summary = OutputDirectory(output_directory / "summary")
    summary.write("sheet", {".png": encode_png(make_image_grid(zip(*grid_columns, strict=True)))})
    summary.write("scores", {".json": json.dumps(metrics, indent=2, ensure_ascii=False).encode()})
    means = {key: float(np.mean([row[key] for row in metrics.values()])) for key in metrics[stem]}
    return means | {
        "pictures": len(metrics),
        "seconds_a_picture": round(total_seconds / len(metrics), 3),
        "optimisation_precision": resolve_precision(config.precision),
    }
