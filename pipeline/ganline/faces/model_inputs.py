"""Cropping a caller's images, in any form that `io.arrays` accepts, to a model's input size."""

import itertools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ganline.config.errors import UserError
from ganline.faces.targets import (
    CroppedImage,
    FacesChoice,
    InputCropper,
    NamedImage,
    require_faces,
    require_faces_choice,
)
from ganline.io.arrays import coerce_path, is_path, iterate_images, iterate_items
from ganline.io.images import InvalidImageError
from ganline.io.inputs import read_images


def crop_model_inputs(
    images: Any,
    name: str,
    size: int,
    channels: int,
    faces: FacesChoice,
    training_faces: Any,
    read_path: Callable[[Path], Iterable[NamedImage]] | None = None,
) -> list[CroppedImage]:
    """Crop files as the commands do. An image in memory is named after its index.

    Args:
        images: See `iterate_images`.
        name: The caller's parameter, for error messages.
        size: The side of the results.
        channels: The channel count of the results.
        faces: The face detector. "auto" is `training_faces`, or none for an image in memory that has `size`.
        training_faces: The face detector that cropped the model's training dataset, or None.
        read_path: Yields the images at a path. Default: `read_images`.
    """
    require_faces_choice(faces)
    cropper, results = InputCropper(size, channels, faces, training_faces), list[CroppedImage]()
    for index, item in enumerate(iterate_items(images, name)):
        if is_path(item):
            try:
                path = coerce_path(item, name)
                sources = iter(read_path(path) if read_path else read_images([path]))
                if first := next(sources, None):  # `read_path` may set a whole path aside, such as a mask
                    results += require_faces(list(cropper.crop_files(path, itertools.chain([first], sources))))
            except UserError as error:
                raise UserError(f"`{name}`: {error}") from error
            continue
        [pixels] = iterate_images([item], name)
        try:
            results.append(cropper.crop_image(f"{index:04d}", pixels, pixels.shape[:2] == (size, size)))
        except InvalidImageError as error:
            raise UserError(f'`{name}`, index {index}: {error}. For a central crop, pass `faces="none"`.') from error
    return results
