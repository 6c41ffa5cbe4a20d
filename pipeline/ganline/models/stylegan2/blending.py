"""Layer swapping between a generator and its fine-tuned child (Pinkney and Adler, 2020)."""

from pathlib import Path

import numpy as np

from ganline.config.errors import UserError
from ganline.io.model_store import open_model, save_model
from ganline.models.stylegan2.nvidia_import import list_generator_names


def blend_models(
    base_directory: Path, other_directory: Path, output_directory: Path, from_size: int, weight: float = 1.0
) -> None:
    """Save a generator with the base model's mapping network and coarse blocks, and blended finer blocks.

    Args:
        base_directory: The model whose latents and crop the result takes.
        other_directory: A model of the same architecture.
        output_directory: The model directory to create.
        from_size: The resolution of the first blended block.
        weight: The fraction of the other model in those blocks. 1 replaces them.
    """
    base, other = (open_model(directory, "stylegan2") for directory in (base_directory, other_directory))
    generator = base.architecture["generator"]
    for key in sorted(generator | other.architecture["generator"]):
        if (base_value := generator.get(key)) != (other_value := other.architecture["generator"].get(key)):
            raise UserError(
                f"{base_directory} has {key} {base_value} and {other_directory} has {other_value}. "
                "Blend a model with one that was fine-tuned from it (`init_from`)."
            )
    sizes = [4 << level for level in range(len(generator["widths"]))]
    if from_size not in sizes:
        raise UserError(f"--from-size must be one of {', '.join(map(str, sizes))}, not {from_size}.")
    if not 0 <= weight <= 1:
        raise UserError(f"--weight must be between 0 and 1, not {weight}.")

    blended_blocks = tuple(f"synthesis.b{size}." for size in sizes if size >= from_size)
    base_tensors, other_tensors, tensors = base.load_tensors(), other.load_tensors(), {}
    for nvidia_name, name in list_generator_names(sizes, generator["mapping_layers"], "classes" in generator).items():
        fraction = np.float32(weight if nvidia_name.startswith(blended_blocks) else 0)
        tensors[name] = (1 - fraction) * base_tensors[name] + fraction * other_tensors[name]
    settings = {"blended_from": [base.digest, other.digest], "from_size": from_size, "weight": weight}
    save_model(
        output_directory,
        "stylegan2",
        tensors,
        architecture={"generator": generator, "discriminator": None},
        settings=settings | {"faces": base.faces or "none"},
        data={},
        licences=[*base.card["licences"], *other.card["licences"]],
    )
