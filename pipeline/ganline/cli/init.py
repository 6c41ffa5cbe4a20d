"""`ganline init`."""

from pathlib import Path
from typing import Literal

from ganline.cli.options import Integer
from ganline.config.errors import UserError
from ganline.project.init import create_project


def run_command(
    directory: Path,
    /,
    *,
    preset: Literal["sample", "paper"] | None = None,
    images: Path | None = None,
    size: Integer | None = None,
) -> None:
    """Create a self-contained project, ready for `dvc repro`.

    Args:
        directory: A new or empty directory.
        preset: The preset that becomes params.yaml. [default: sample]
        images: In place of a preset: your directory or archive, for one dataset and one StyleGAN2 run.
        size: With --images: the side of the training images, a power of two. [default: 64]
    """
    if (images and preset) or (size is not None and not images):
        raise UserError("Give either --preset, or --images with an optional --size.")
    create_project(directory, preset or "sample", images, 64 if size is None else size)
    print(f"Created {directory}. Run `make repro` there; params.yaml has the settings.")
