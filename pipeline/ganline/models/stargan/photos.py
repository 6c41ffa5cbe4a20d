"""Which faces of a photo a model changes. It imports no framework, so that a missing face is reported quickly."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ganline.faces.targets import FacesChoice, require_faces_choice, select_largest_face
from ganline.io.images import InvalidImageError
from ganline.io.inputs import log_skipped_input, read_images
from ganline.io.model_store import StoredModel

if TYPE_CHECKING:
    from ganline.faces.photos import PhotoFace


def locate_model_faces(
    model: StoredModel, name: str, photo: np.ndarray, choice: FacesChoice, every: bool
) -> list[PhotoFace]:
    """The largest face of the RGB or RGBA image `name`, or `every` face, framed as in the model's dataset."""
    from ganline.faces.photos import locate_faces  # OpenCV and dlib are not installed on every GPU host

    require_faces_choice(choice)
    is_fer2013 = model.card["data"]["dataset"].get("made", {}).get("layout") == "fer2013"
    detector = (model.faces or ("tight" if is_fer2013 else None)) if choice == "auto" else choice
    faces = locate_faces(np.ascontiguousarray(photo[..., :3]), detector)
    return faces if every else [select_largest_face(name, faces)]


def read_photos(
    model: StoredModel, paths: Sequence[Path], choice: FacesChoice, every: bool
) -> Iterator[tuple[str, np.ndarray, list[PhotoFace]]]:
    """Yield each image's name, pixels and faces. An image without a face is logged and skipped."""
    for name, photo in read_images(paths, keep_alpha=True):
        try:
            yield name, photo, locate_model_faces(model, name, photo, choice, every)
        except InvalidImageError as reason:
            log_skipped_input(name, reason)
