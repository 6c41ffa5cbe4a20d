"""Cropping a model's inputs as its training images were cropped."""

import functools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from ganline.config.errors import UserError
from ganline.faces.models import Faces
from ganline.io.dataset import is_dataset
from ganline.io.images import InvalidImageError, convert_channels, crop_center_square, resize_image
from ganline.io.inputs import log_skipped_input, read_images, require_existing_paths
from ganline.io.padding import pad_to_square

logger = logging.getLogger(__name__)

FacesChoice = Literal["auto", "none", "dlib", "tight", "anime"]
NamedImage = tuple[str, np.ndarray]
type TrainingFaces = Faces | Literal["pad", "unknown"] | None
type Crop = Callable[[np.ndarray], np.ndarray]  # applies to any image of the source's height and width

# The largest distance between the corners of a face's square and of an aligned image, relative to its side.
ALIGNMENT_TOLERANCE = 0.1


class CroppedImage(NamedTuple):
    name: str
    pixels: np.ndarray
    source_shape: tuple[int, ...]  # the height and width before cropping
    crop: Crop
    input_path: Path | None = None  # the file, directory or archive that it was read from


def compute_misalignment(points: np.ndarray, side: int) -> float:
    """Return how far the FFHQ square of the landmarks `points` is from a square image, relative to `side`."""
    from ganline.faces.align import compute_face_square

    centre, right = compute_face_square(points)
    offset, axis_error = complex(*centre) - (side - 1) / 2 * (1 + 1j), complex(*right) - side / 2
    return max(abs(offset + axis_error * corner) for corner in (1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j)) / side


def require_faces_choice(choice: object) -> None:
    if choice not in get_args(FacesChoice):
        raise UserError(f"`faces` must be one of {', '.join(get_args(FacesChoice))}, not {choice!r}.")


def select_largest_face[Face](name: str, faces: Sequence[Face]) -> Face:
    """The first of `faces`, which a detector found in the image `name`."""
    if not faces:
        raise InvalidImageError("no face found")
    if len(faces) > 1:
        logger.info("%s: %d faces found, and the largest is used", name, len(faces))
    return faces[0]


class InputCropper:
    """Crops RGB images to a model's input.

    Args:
        size: The model's image size.
        channels: The model's channel count.
        choice: The face detector. `auto` is `training_faces`.
        training_faces: The detector that cropped the training images, `pad`, None, or `unknown`.
    """

    def __init__(self, size: int, channels: int, choice: FacesChoice, training_faces: TrainingFaces) -> None:
        self.size, self.channels, self.choice, self.training_faces = size, channels, choice, training_faces
        self._crop_center = functools.partial(crop_center_square, size=size)

    def _find_dlib_crop(self, name: str, pixels: np.ndarray, keep_aligned: bool = False) -> Crop:
        # OpenCV and dlib are not installed on every GPU host.
        from ganline.faces.align import align_face
        from ganline.faces.landmarks import find_landmarks

        points = select_largest_face(name, find_landmarks(pixels))
        height, width = pixels.shape[:2]
        if keep_aligned and height == width and compute_misalignment(points, height) < ALIGNMENT_TOLERANCE:
            raise InvalidImageError("the face is already aligned")
        return lambda image: align_face(image, points, self.size)[0]

    def _find_tight_crop(self, name: str, pixels: np.ndarray) -> Crop:
        from ganline.faces.tight import compute_tight_square, find_tight_landmarks

        square = compute_tight_square(select_largest_face(name, find_tight_landmarks(pixels, every=False)))
        return functools.partial(square.crop_image, size=self.size)

    def _find_anime_crop(self, name: str, pixels: np.ndarray) -> Crop:
        from ganline.faces.anime import detect_anime_faces

        top, left, side = select_largest_face(name, detect_anime_faces(pixels))
        return lambda image: resize_image(image[top : top + side, left : left + side], self.size, self.size)

    def _infer_crop(self, name: str, pixels: np.ndarray) -> Crop:
        """Align a face if there is one, for a model whose crop is unknown."""
        if pixels.shape[:2] == (self.size, self.size):  # such as the model's own output
            logger.info("%s: used unchanged, because it has the model's size", name)
            return self._crop_center
        try:
            crop = self._find_dlib_crop(name, pixels, keep_aligned=True)
        except InvalidImageError as reason:
            logger.info("%s: %s, so the central square is used", name, reason)
            return self._crop_center
        except (UserError, ImportError) as error:
            logger.warning(
                "The model does not record its crop, and faces cannot be aligned here, so the central square "
                "of each image is used. %s",
                error,
            )
            self.training_faces = None  # a failed download is slow, so do not repeat it
            return self._crop_center
        logger.info("%s: aligned to its face as in FFHQ (set `faces` to none for the central square)", name)
        return crop

    def crop_image(self, name: str, pixels: np.ndarray, is_cropped: bool = False) -> CroppedImage:
        """Crop one image. If it `is_cropped` already, as in a dataset, `auto` only resizes it.

        Raises:
            InvalidImageError: A detector is selected, and it finds no face.
        """
        automatic = None if is_cropped else self.training_faces
        match automatic if self.choice == "auto" else self.choice:
            case "dlib":
                crop = self._find_dlib_crop(name, convert_channels(pixels, 3))
            case "tight":
                crop = self._find_tight_crop(name, convert_channels(pixels, 3))
            case "anime":
                crop = self._find_anime_crop(name, convert_channels(pixels, 3))
            case "pad":
                crop = functools.partial(pad_to_square, size=self.size)
            case "unknown":
                crop = self._infer_crop(name, convert_channels(pixels, 3))
            case _:
                crop = self._crop_center
        cropped = crop(pixels if crop is self._crop_center else convert_channels(pixels, 3))
        return CroppedImage(name, convert_channels(cropped, self.channels), pixels.shape[:2], crop)

    def crop_images(self, images: Iterable[NamedImage], is_cropped: bool = False) -> Iterator[CroppedImage]:
        """Apply `crop_image` to each image. One without a face is logged and skipped."""
        for name, pixels in images:
            try:
                yield self.crop_image(name, pixels, is_cropped)
            except InvalidImageError as reason:
                log_skipped_input(name, reason)

    def crop_files(self, path: Path, images: Iterable[NamedImage] | None = None) -> Iterator[CroppedImage]:
        """Apply `crop_images` to the images at `path`, or to `images` if the caller reads them from there."""
        for image in self.crop_images(read_images([path]) if images is None else images, is_dataset(path)):
            yield image._replace(input_path=path)


def require_faces[Image](images: list[Image]) -> list[Image]:
    """Return the cropped `images`, unless every input was skipped."""
    if not images:
        raise UserError("No face was found in any image. If they are cropped already, set `faces` to none.")
    return images


def read_targets(
    paths: Sequence[Path], size: int, channels: int, choice: FacesChoice, training_faces: TrainingFaces
) -> list[NamedImage]:
    """Read and crop the images at `paths`. The other arguments are those of `InputCropper`."""
    require_existing_paths(paths)
    cropper = InputCropper(size, channels, choice, training_faces)
    return require_faces([(image.name, image.pixels) for path in paths for image in cropper.crop_files(path)])
