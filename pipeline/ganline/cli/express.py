"""`ganline express`."""

import itertools
from collections.abc import Iterator
from typing import Annotated

from cyclopts import Parameter, validators

from ganline.cli.options import (
    NO_FLAGS,
    FacesFlag,
    ImagePaths,
    Integer,
    ModelDirectory,
    OutputDirectoryFlag,
    RuntimeFlags,
    start_backend_for_model,
)


def run_command(
    model_directory: ModelDirectory,
    image_paths: ImagePaths,
    /,
    *,
    output_directory: OutputDirectoryFlag,
    class_name: Annotated[str | None, Parameter(name="--to", metavar="CLASS")] = None,
    seed: Annotated[Integer | None, Parameter(validator=validators.Number(gte=0))] = None,
    strength: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=1), metavar="X")] = 1.0,
    full: bool = False,
    every_face: bool = False,
    faces: FacesFlag = "auto",
    runtime: RuntimeFlags = NO_FLAGS,
) -> None:
    """Change the expression of faces.

    Args:
        class_name: The target class. Without it, each output is a row of the input and every class.
        seed: Selects one of the possible results, for a diffusion model or a GAN with `code_dim`.
        strength: From 0 to 1: how far the expression changes.
        full: Write the whole photo at its own size and in colour, not the model's crop.
        every_face: Change every face, not only the largest. It implies --full.
    """
    import numpy as np

    from ganline.faces.targets import read_targets, require_faces
    from ganline.io.image_grid import make_image_grid
    from ganline.io.model_store import open_model
    from ganline.io.outputs import OutputDirectory, get_output_stem
    from ganline.models.registry import read_model_spec
    from ganline.models.stargan.config import get_class_index
    from ganline.models.stargan.photos import read_photos

    # Errors in the class name and in the images are reported before the framework's slow import.
    read_model_spec(model_directory, "express")
    stored = open_model(model_directory)
    dataset = stored.card["data"]["dataset"]
    if class_name is not None:
        get_class_index(class_name, dataset["classes"])
    class_names = [class_name] if class_name else dataset["classes"]
    rows: Iterator[tuple[str, list[np.ndarray]]]
    if full or every_face:
        photos = read_photos(stored, image_paths, faces, every_face)
        first = require_faces(list(itertools.islice(photos, 1)))
        model = start_backend_for_model(model_directory, "express", runtime)(model_directory)
        rows = (
            (name, [photo, *(model.edit_faces(photo, located, target, seed, strength) for target in class_names)])
            for name, photo, located in itertools.chain(first, photos)
        )
    else:
        targets = read_targets(image_paths, dataset["size"], dataset["channels"], faces, stored.faces)
        model = start_backend_for_model(model_directory, "express", runtime)(model_directory)
        images = np.stack([image for _, image in targets])
        translated = [model.express(images, target, seed, strength=strength) for target in class_names]
        rows = ((name, [image, *results]) for (name, image), *results in zip(targets, *translated, strict=True))
    directory = OutputDirectory(output_directory)
    directory.write_images(
        (get_output_stem(name), row[1] if class_name else make_image_grid([row])) for name, row in rows
    )
    columns = "" if class_name else f": input, {', '.join(class_names)}"
    print(f"Wrote {len(directory.used)} to {output_directory}{columns}")
