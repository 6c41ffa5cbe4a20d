"""`ganline blend`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def run_command(
    base_directory: Annotated[Path, Parameter(name="MODEL_A")],
    other_directory: Annotated[Path, Parameter(name="MODEL_B")],
    output_directory: Annotated[Path, Parameter(name="OUT")],
    /,
    *,
    from_size: int,
    weight: float = 1.0,
) -> None:
    """Combine the coarse layers of one StyleGAN2 model with the fine layers of another.

    Args:
        base_directory: The model that provides the mapping network and the coarse layers.
        other_directory: The model that provides the fine layers, usually fine-tuned from MODEL_A.
        output_directory: A new directory.
        from_size: The resolution of the first block to take from MODEL_B: 4, 8, 16 and so on.
        weight: The fraction of MODEL_B in those blocks. Below 1, they are interpolated.
    """
    from ganline.models.stylegan2.blending import blend_models

    blend_models(base_directory, other_directory, output_directory, from_size, weight)
    print(f"Wrote {output_directory}")
