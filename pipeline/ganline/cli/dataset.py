"""`ganline dataset`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ganline.cli.config_flags import make_config_flags
from ganline.cli.options import NO_FLAGS
from ganline.config.params import validate_config
from ganline.config.runtime import RuntimeConfig, resolve_runtime_config
from ganline.data.cropping.config import DatasetConfig

DatasetFlags: Any = make_config_flags(DatasetConfig, exclude=("path", "film"))
VideoFlags: Any = make_config_flags(type(DatasetConfig.model_fields["film"].default))
WorkerFlags: Any = make_config_flags(RuntimeConfig, "workers")


def run_command(
    source: Annotated[Path, Parameter(name="SRC", help=DatasetConfig.model_fields["path"].description)],
    output_directory: Annotated[Path, Parameter(name="OUT")],
    /,
    *,
    settings: DatasetFlags,
    video_settings: VideoFlags = NO_FLAGS,
    runtime: WorkerFlags = NO_FLAGS,
) -> None:
    """Build a dataset from a directory, an archive, a video or a table of images.

    Args:
        output_directory: A new directory. The image grid, the counts and skipped.csv go to OUT.report.
    """
    config = validate_config(DatasetConfig, settings | {"path": source, "film": dict(video_settings)})
    from ganline.data.cropping.build import build_dataset

    report_directory = Path(f"{output_directory if output_directory.name else output_directory.resolve()}.report")
    build_dataset(config, resolve_runtime_config(**runtime), output_directory, report_directory)
