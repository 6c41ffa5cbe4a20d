"""`ganline edit`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from ganline.cli.latents import FINITE, RANGES, ClassFlag, LatentsFlag, SeedsFlag, parse_integer_ranges
from ganline.cli.options import (
    NO_FLAGS,
    Integer,
    ModelDirectory,
    OutputDirectoryFlag,
    RuntimeFlags,
    start_backend_for_model,
)
from ganline.config.errors import UserError

DIRECTION = Parameter(group=Group("Direction (exactly one)", validator=validators.LimitedChoice(1, 1)))


def run_command(
    model_directory: ModelDirectory,
    /,
    *,
    output_directory: OutputDirectoryFlag,
    seeds: SeedsFlag = "0-3",
    latents: LatentsFlag = None,
    class_name: ClassFlag = None,
    component: Annotated[Integer | None, DIRECTION] = None,
    between: Annotated[tuple[Path, Path] | None, DIRECTION] = None,
    direction_path: Annotated[Path | None, DIRECTION, Parameter(name="--direction")] = None,
    amounts: Annotated[tuple[float, ...], FINITE, Parameter(consume_multiple=1)] = (-2, -1, 0, 1, 2),
    rows: Annotated[str | None, RANGES] = None,
    runtime: RuntimeFlags = NO_FLAGS,
) -> None:
    """Move latents along a direction. NAME.png has one image per amount, and NAME.npy has their latents.

    Args:
        component: The index of a principal component of W; 0 has the largest variance.
        between: Two directories of latents. The direction goes from the first mean to the second.
        direction_path: A .npy file with the shape of a latent.
        amounts: Multiples of the direction; for a component, standard deviations.
        rows: The layer indices to edit, such as 0-3. All of them by default.
    """
    model = start_backend_for_model(model_directory, "generate", runtime)(model_directory).select_class(class_name)
    from ganline.io.arrays import coerce_integer
    from ganline.io.image_grid import make_image_grid
    from ganline.io.images import encode_png
    from ganline.io.outputs import OutputDirectory, encode_npy

    outputs = OutputDirectory(output_directory)
    if direction_path:
        direction, *others = model.read_latents(direction_path)
        if others:
            raise UserError(f"{direction_path} has {len(others) + 1} directions, and --direction takes one.")
    elif between:
        direction = model.compute_mean_difference(*between)
    else:
        direction = model.compute_principal_direction(component)
    if latents:
        named_latents = [(path.stem, w) for path, batch in model.read_latent_files(latents).items() for w in batch]
    else:
        seed_list = parse_integer_ranges(seeds)
        named_latents = [
            (f"seed{seed}", w) for seed, w in zip(seed_list, model.resolve_latents(seed_list)[0], strict=True)
        ]
    last_index = model.generator.num_ws - 1
    layer_indices = rows and [coerce_integer(index, "--rows", 0, last_index) for index in parse_integer_ranges(rows)]
    for name, latent in named_latents:
        edited = model.edit_latents(latent, direction, amounts, layer_indices)
        outputs.write(name, {".png": encode_png(make_image_grid([model.draw(edited)])), ".npy": encode_npy(edited)})
    OutputDirectory(output_directory / "summary").write("direction", {".npy": encode_npy(direction)})
    print(f"Wrote {len(named_latents)} to {output_directory}")
