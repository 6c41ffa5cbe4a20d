"""`ganline import`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter


def run_command(
    pickle_path: Annotated[Path, Parameter(name="PICKLE")],
    output_directory: Annotated[Path, Parameter(name="OUT")],
    /,
    *,
    faces: Literal["none", "dlib", "anime"] | None = None,
    classes: Annotated[list[str] | None, Parameter(consume_multiple=1, metavar="NAME...")] = None,
) -> None:
    """Convert an NVIDIA or rosinality StyleGAN2 checkpoint to a model directory.

    Args:
        pickle_path: A pickle from NVIDIA's TensorFlow or PyTorch code, or a checkpoint of
            rosinality/stylegan2-pytorch. No code in it is executed.
        output_directory: A new directory.
        faces: How the training images were cropped: dlib for FFHQ's alignment, or none for the central
            square. Without it, `project` aligns any face that it finds.
        classes: The names of a conditional network's classes, in the order of its labels. Default: 0, 1 and so on.
    """
    from ganline.models.stylegan2.nvidia_import import import_pickle

    import_pickle(pickle_path, output_directory, faces, classes)
    print(f"Wrote {output_directory}")
