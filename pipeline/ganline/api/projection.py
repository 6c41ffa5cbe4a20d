"""Projecting images into a generator's latent space, with the results in memory."""

# As strings, the annotations let `inspect.signature` work without importing a framework.
from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ganline.api.loading import load_model
from ganline.config.errors import UserError
from ganline.config.params import validate_config
from ganline.faces.model_inputs import crop_model_inputs
from ganline.faces.targets import FacesChoice
from ganline.io.arrays import ImagesLike, PathLike, coerce_integer, coerce_path, is_image_batch, is_path
from ganline.io.files import require_unused_path
from ganline.models.registry import list_model_specs
from ganline.projection.config import ProjectionConfig, TuningConfig

if TYPE_CHECKING:
    from ganline.models.encoder.inference import Encoder
    from ganline.models.stylegan2.inference import LatentsLike, StyleGAN2
    from ganline.projection.targets import Target

DEFAULT_TUNING_STEPS = 350


@dataclass(frozen=True, eq=False)
class Projection:
    """The result for one image."""

    name: str  # the stem of its file, or its index among images in memory
    target: np.ndarray = field(repr=False)  # the cropped input
    image: np.ndarray = field(repr=False)  # the reconstruction
    latent: np.ndarray = field(repr=False)  # (num_ws, w_dim)
    noise: list[np.ndarray] = field(repr=False)  # the noise maps; empty without `optimise_noise`
    trajectory: np.ndarray = field(repr=False)  # the initial latent, then with `video` the intermediate ones
    metrics: dict[str, float]


@dataclass(frozen=True, eq=False)
class ProjectionProgress:
    """The state of the batch that is being optimised."""

    step: int  # the number of completed steps
    step_count: int
    indices: list[int]  # of the batch's images among all `image_count`
    image_count: int
    latents: np.ndarray = field(repr=False)  # the best so far
    images: np.ndarray = field(repr=False)  # of `latents`, with the model's stored noise maps


def _require_model(model: Any, name: str, kinds: list[str]) -> Any:
    model = load_model(model) if is_path(model) else model
    kind = model.model.card["kind"] if hasattr(model, "model") else type(model).__name__
    if kind not in kinds:
        raise UserError(f"`{name}` must be a model of kind {' or '.join(kinds)}, or its directory, not {kind}.")
    return model


def _load_targets(model: StyleGAN2, images: Any, faces: FacesChoice, mask: str) -> list[Target]:
    from ganline.projection.saved_masks import SavedMasks
    from ganline.projection.targets import create_targets

    size, channels, masks = model.generator.size, model.generator.channels, SavedMasks()
    crops = crop_model_inputs(images, "images", size, channels, faces, model.model.faces, masks.read_images)
    return create_targets(crops, mask, masks.match_images(crops))


def _resolve_initial_latents(model: StyleGAN2, value: Any, count: int) -> np.ndarray:
    latents, _ = model.resolve_latents(value, "initial_latents")
    if len(latents) not in (1, count):
        raise UserError(f"`initial_latents` has {len(latents)} latents for {count} images. Give 1 or {count}.")
    return np.broadcast_to(latents, (count, *latents.shape[1:]))


def project_images(
    model: StyleGAN2 | PathLike,
    images: ImagesLike,
    *,
    faces: FacesChoice = "auto",
    encoder: Encoder | PathLike | None = None,
    initial_latents: LatentsLike | None = None,
    on_progress: Callable[[ProjectionProgress], object] | None = None,
    progress_interval: int = 10,
    **settings: Any,
) -> Any:
    """Find the latents of images. Returns a `Projection` for one image, and a list of them for a batch.

    Args:
        model: A StyleGAN2, or its directory.
        images: One image or a batch.
        faces: The face detector that crops the images. "auto" is the one of the training dataset.
        encoder: An encoder of this model, or its directory, which predicts the initial latents.
        initial_latents: One latent, or one for each image. Default: the average latent.
        on_progress: Called every `progress_interval` steps. An exception in it stops the projection.
        progress_interval: The number of steps between calls of `on_progress`.
        **settings: The optimiser's keys in the `project` section of params.yaml, such as `steps`.
    """
    config = validate_config(ProjectionConfig, settings)
    interval = coerce_integer(progress_interval, "progress_interval", 1)
    if config.tuning_steps:
        raise UserError(
            "`project_images` writes no model, so it takes no `tuning_steps`. Pass its result to `tune_generator`."
        )
    if encoder is not None and initial_latents is not None:
        raise UserError("Give either `encoder` or `initial_latents`, not both.")
    gan = _require_model(model, "model", [spec.kind for spec in list_model_specs("project")])
    from ganline.projection.projector import Projector
    from ganline.projection.results import ResultRenderer
    from ganline.projection.run import get_even_batch_size, stack_masks

    targets, starts = _load_targets(gan, images, faces, config.mask), None
    pixels = np.stack([target.pixels for target in targets])
    if encoder is not None:
        loaded_encoder = _require_model(encoder, "encoder", ["encoder"])
        loaded_encoder.require_generator(gan.model)
        starts = loaded_encoder.encode(pixels)
    elif initial_latents is not None:
        starts = _resolve_initial_latents(gan, initial_latents, len(targets))
    masks = stack_masks(targets)

    def report_step(indices: list[int], step: int, get_latents: Callable[[], np.ndarray]) -> None:
        if on_progress and (step % interval == 0 or step == config.steps):
            latents = get_latents()[: len(indices)]
            current = gan.generate_images(latents)
            on_progress(ProjectionProgress(step, config.steps, indices, len(targets), latents, current))

    projector, projections = Projector(gan, config), list[Projection]()
    renderer = ResultRenderer(projector)
    batch_size = get_even_batch_size(len(targets), gan.batch if config.batch == "auto" else config.batch)
    for indices in map(list, itertools.batched(range(len(targets)), batch_size, strict=False)):
        padded = indices + indices[-1:] * (batch_size - len(indices))  # one shape, so one compilation
        batch_starts, batch_masks = (None if array is None else array[padded] for array in (starts, masks))
        on_step = functools.partial(report_step, indices)
        results = projector.project(pixels[padded], batch_starts, batch_masks, on_step=on_step)
        for index, result in zip(indices, results, strict=False):
            compared = renderer.render_images(targets[index], result)
            projections.append(
                Projection(
                    name=targets[index].stem,
                    target=compared[0],
                    image=compared[2],
                    latent=result.latent,
                    noise=list(map(np.array, result.noise)),
                    trajectory=result.trajectory,
                    metrics=renderer.compute_metrics(compared),
                )
            )
    return projections if is_image_batch(images) else projections[0]


def tune_generator(
    model: StyleGAN2 | PathLike,
    projection: Projection,
    output_directory: PathLike,
    *,
    on_progress: Callable[[ProjectionProgress], object] | None = None,
    progress_interval: int = 10,
    **settings: Any,
) -> Any:
    """Pivotal tuning: save a copy of the model in which a projection's latent gives its target. Returns that model.

    Args:
        model: A StyleGAN2, or its directory.
        projection: One result of `project_images` with this model.
        output_directory: The model directory to create.
        on_progress: Called every `progress_interval` steps. An exception in it stops the tuning.
        progress_interval: The number of steps between calls of `on_progress`.
        **settings: `tuning_steps` (default 350), `tuning_learning_rate`, and the settings of the image loss.
    """
    config = validate_config(TuningConfig, {"tuning_steps": DEFAULT_TUNING_STEPS} | settings)
    interval = coerce_integer(progress_interval, "progress_interval", 1)
    if not isinstance(projection, Projection):
        raise UserError(f"`projection` must be one result of `project_images`, not {type(projection).__name__}.")
    require_unused_path(directory := coerce_path(output_directory, "output_directory"))
    gan = _require_model(model, "model", [spec.kind for spec in list_model_specs("project")])
    latents, _ = gan.resolve_latents(projection.latent, "projection.latent")
    from ganline.projection.tuning import GeneratorTuner

    def report_step(step: int, images: Any) -> None:
        if on_progress and (step % interval == 0 or step == config.tuning_steps):
            on_progress(ProjectionProgress(step, config.tuning_steps, [0], 1, np.array(latents), np.array(images)))

    GeneratorTuner(gan, config).tune_model(directory, projection.target, latents[0], on_step=report_step)
    return load_model(directory)
