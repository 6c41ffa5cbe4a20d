"""`ganline mix`."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from cyclopts import Parameter

from ganline.cli.latents import (
    RANGES,
    ClassFlag,
    LatentsFlag,
    PsiFlag,
    SeedsFlag,
    create_exclusive_group,
    select_latents,
)
from ganline.cli.options import NO_FLAGS, ModelDirectory, OutputDirectoryFlag, RuntimeFlags, start_backend_for_model

Band = Literal["coarse", "middle", "fine"]
COLUMN_SOURCE = Parameter(group=create_exclusive_group("Latents of the columns"))


def run_command(
    model_directory: ModelDirectory,
    /,
    *,
    output_directory: OutputDirectoryFlag,
    seeds: SeedsFlag = "0-3",
    latents: LatentsFlag = None,
    class_name: ClassFlag = None,
    with_seeds: Annotated[str, RANGES, COLUMN_SOURCE] = "4-8",
    with_latents: Annotated[list[Path] | None, COLUMN_SOURCE, Parameter(consume_multiple=1)] = None,
    psi: PsiFlag = 1.0,
    band: Band | None = None,
    runtime: RuntimeFlags = NO_FLAGS,
) -> None:
    """Generate style-mixing grids. Each cell has its row's latent, with one band of layers from its column's.

    Args:
        with_seeds: Seeds of the columns.
        with_latents: Files or directories of the columns' latents.
        band: The layers to take from the columns. By default, each band gets a grid.
    """
    model = start_backend_for_model(model_directory, "generate", runtime)(model_directory).select_class(class_name)
    from ganline.io.images import encode_png
    from ganline.io.outputs import OutputDirectory
    from ganline.models.stylegan2.mixing import make_mixing_grid

    outputs = OutputDirectory(output_directory)
    rows, columns = select_latents(model, seeds, latents), select_latents(model, with_seeds, with_latents)
    for name in [band] if band else get_args(Band):
        grid = make_mixing_grid(model, rows, columns, name, psi)
        print(f"Wrote {output_directory / outputs.write(name, {'.png': encode_png(grid)})}.png")
