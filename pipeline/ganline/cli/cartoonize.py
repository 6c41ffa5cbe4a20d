"""`ganline cartoonize`."""

import functools
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ganline.cli.config_flags import make_config_flags
from ganline.cli.options import NO_FLAGS, ModelDirectory, OutputDirectoryFlag, RuntimeFlags, start_backend_for_model
from ganline.config.params import validate_config
from ganline.models.translation.config import StylizeConfig
from ganline.training.config import ModelConfig

StylizeFlags: Any = make_config_flags(StylizeConfig)
PrecisionFlags: Any = make_config_flags(ModelConfig, "precision")


def run_command(
    model_directory: ModelDirectory,
    input_paths: Annotated[list[Path], Parameter(name="INPUTS")],
    /,
    *,
    output_directory: OutputDirectoryFlag,
    options: StylizeFlags = NO_FLAGS,
    precision: PrecisionFlags = NO_FLAGS,
    runtime: RuntimeFlags = NO_FLAGS,
) -> None:
    """Stylize photos and videos of any size.

    Args:
        input_paths: Image files, videos, directories, archives or datasets.
    """
    from ganline.io.media import transform_media

    options = validate_config(StylizeConfig, dict(options)).model_dump()  # before the slow start-up
    model = start_backend_for_model(model_directory, "stylize", runtime)(model_directory, **precision)
    count = transform_media(
        input_paths,
        output_directory,
        functools.partial(model.cartoonize_images, **options),
        functools.partial(model.cartoonize_frames, **options),
    )
    print(f"Wrote {count} to {output_directory}")
