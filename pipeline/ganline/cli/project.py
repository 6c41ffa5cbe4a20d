"""`ganline project`."""

import json
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ganline.cli.config_flags import make_config_flags
from ganline.cli.latents import create_exclusive_group
from ganline.cli.options import (
    NO_FLAGS,
    FacesFlag,
    ImagePaths,
    ModelDirectory,
    OutputDirectoryFlag,
    RuntimeFlags,
    start_backend_for_model,
)
from ganline.config.params import validate_config
from ganline.projection.config import ProjectionConfig

INITIALIZATION = Parameter(group=create_exclusive_group("Initial latent"))
ProjectionFlags: Any = make_config_flags(ProjectionConfig)


def run_command(
    model_directory: ModelDirectory,
    image_paths: ImagePaths,
    /,
    *,
    output_directory: OutputDirectoryFlag,
    faces: FacesFlag = "auto",
    class_name: Annotated[str | None, Parameter(name="--class", metavar="NAME")] = None,
    encoder: Annotated[Path | None, INITIALIZATION] = None,
    start: Annotated[Path | None, INITIALIZATION] = None,
    settings: ProjectionFlags = NO_FLAGS,
    runtime: RuntimeFlags = NO_FLAGS,
) -> None:
    """Find the latents of images. Writes NAME.npy, and its reconstruction NAME.png.

    Args:
        class_name: The class of the images, for a conditional model. Its average latent replaces that of all classes.
        encoder: An encoder model that predicts the initial latents.
        start: A directory of earlier NAME.npy files, or one latent that replaces the average latent.
    """
    from ganline.io.inputs import read_images

    config = validate_config(ProjectionConfig, dict(settings))
    read_images(image_paths)  # refuses a missing path before the slow imports
    model = start_backend_for_model(model_directory, "project", runtime)(model_directory).select_class(class_name)
    from ganline.projection.initialization import LatentInitializer
    from ganline.projection.run import project_targets
    from ganline.projection.targets import load_targets

    initializer = LatentInitializer(encoder or start, model)
    targets = load_targets(image_paths, model, faces, config.mask)
    metrics = project_targets(model, initializer, targets, config, output_directory, output_directory / ".finished")
    print(json.dumps(metrics, indent=2))
