"""`ganline generate`."""

import math
import secrets
from typing import Literal

from tqdm import tqdm

from ganline.cli.latents import ClassFlag, LatentsFlag, PsiFlag, SeedsFlag, parse_integer_ranges, select_latents
from ganline.cli.options import NO_FLAGS, ModelDirectory, OutputDirectoryFlag, RuntimeFlags, start_backend_for_model


def run_command(
    model_directory: ModelDirectory,
    /,
    *,
    output_directory: OutputDirectoryFlag,
    seeds: SeedsFlag = "0-15",
    latents: LatentsFlag = None,
    class_name: ClassFlag = None,
    psi: PsiFlag = 1.0,
    noise: Literal["fixed", "random"] = "fixed",
    grid: bool = False,
    runtime: RuntimeFlags = NO_FLAGS,
) -> None:
    """Generate images from seeds or latents.

    Args:
        noise: The noise maps: those stored with the model, or new ones for each image.
        grid: Write one image grid, grid.png, in place of separate files.
    """
    model = start_backend_for_model(model_directory, "generate", runtime)(model_directory).select_class(class_name)
    from ganline.io.image_grid import tile_images
    from ganline.io.outputs import OutputDirectory

    outputs, w = OutputDirectory(output_directory), select_latents(model, seeds, latents)
    noise_seed = secrets.randbits(32) if noise == "random" else None
    images = tqdm(model.draw(w, psi, noise_seed), total=len(w), unit="img", disable=None)
    if grid:
        outputs.write_images([("grid", tile_images(list(images), math.ceil(math.sqrt(len(w)))))])
    else:
        digit_count = max(4, len(str(len(w) - 1)))
        suffixes = [""] * len(w) if latents else [f"-seed{seed}" for seed in parse_integer_ranges(seeds)]
        outputs.write_images((f"{index:0{digit_count}d}{suffixes[index]}", image) for index, image in enumerate(images))
    print(f"Wrote {1 if grid else len(w)} to {output_directory}")
