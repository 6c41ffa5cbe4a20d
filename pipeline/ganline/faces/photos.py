"""Finding the faces of a photo, and putting their edited crops back into it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ganline.faces.align import compute_face_square
from ganline.faces.square import FaceSquare
from ganline.io.images import InvalidImageError, convert_channels

LIGHTING_SIGMA = 0.15  # of the crop's side
FEATHER = 0.15  # of half the square's side
DETAIL_LEVELS = 24  # where the model changes a pixel this much, the photo's finer detail there is removed


class PhotoFace(NamedTuple):
    square: FaceSquare
    points: np.ndarray | None = None  # dlib's landmarks, for a photographed face


def _make_upright_face(top: int, left: int, side: int) -> PhotoFace:
    return PhotoFace(FaceSquare(complex(left, top) + (side - 1) / 2 * (1 + 1j), side / 2))


def locate_faces(photo: np.ndarray, detector: str | None) -> list[PhotoFace]:
    """The faces that `detector` finds, largest first. Without a detector, the central square is the face.

    Raises:
        InvalidImageError: There is no face.
    """
    if detector in ("dlib", "tight"):
        from ganline.faces.landmarks import find_landmarks
        from ganline.faces.tight import compute_tight_square, find_tight_landmarks

        if detector == "tight":
            faces = [
                PhotoFace(compute_tight_square(points), points) for points in find_tight_landmarks(photo, every=True)
            ]
        else:
            faces = [
                PhotoFace(FaceSquare(*(complex(*vector) for vector in compute_face_square(points))), points)
                for points in find_landmarks(photo, every=True)
            ]
    elif detector == "anime":
        from ganline.faces.anime import detect_anime_faces

        faces = [_make_upright_face(*square) for square in detect_anime_faces(photo)]
    else:
        side = min(photo.shape[:2])
        faces = [_make_upright_face((photo.shape[0] - side) // 2, (photo.shape[1] - side) // 2, side)]
    if not faces:
        raise InvalidImageError("no face found")
    return faces


def crop_face(photo: np.ndarray, face: PhotoFace, size: int, channels: int) -> np.ndarray:
    """A model's input. A photographed face is only measured in the result, so its lighting is evened out."""
    crop = convert_channels(face.square.crop_image(photo, size), channels)
    if face.points is None:
        return crop
    lighting = cv2.GaussianBlur(crop.mean(2), (0, 0), LIGHTING_SIGMA * size)[..., None] + 10
    return np.rint(crop * (140 / lighting) ** 0.8).clip(0, 255).astype(np.uint8)


def _blend_change(
    photo: np.ndarray, square: FaceSquare, crop: np.ndarray, edited: np.ndarray, strength: float
) -> np.ndarray:
    """Add the enlarged change to the photo. Where it is large, the enlarged result replaces the photo."""
    size, channels = edited.shape[1:]
    crop = crop.astype(np.float32)
    region, pixels = square.get_region(photo.shape, 2**0.5)
    positions = (pixels - square.center) / square.right
    x, y = (((axis + 1) * size / 2 - 0.5).astype(np.float32) for axis in (positions.real, positions.imag))

    def enlarge_image(image: np.ndarray) -> np.ndarray:
        return np.atleast_3d(cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE))

    change = edited - crop
    is_replaced = enlarge_image(cv2.dilate(np.abs(change).max(2), np.ones((3, 3))) / DETAIL_LEVELS).clip(0, 1)
    detail = convert_channels(photo[region], channels) - enlarge_image(crop)
    window = ((1 - np.maximum(np.abs(positions.real), np.abs(positions.imag))) / FEATHER).clip(0, 1)[..., None]
    result = photo.copy()
    changed = (photo[region] + window * (enlarge_image(change) - is_replaced * detail)).clip(0, 255)
    result[region] = np.rint(photo[region] + strength * (changed - photo[region]))
    return result


def paste_face(
    photo: np.ndarray, face: PhotoFace, crop: np.ndarray, results: Sequence[np.ndarray], strength: float
) -> np.ndarray:
    """Return the RGB `photo` with `face` changed as its `crop` is in a model's `results`."""
    if face.points is None:
        return _blend_change(photo, face.square, crop, results[0], strength)
    from ganline.faces.morph import morph_face

    return morph_face(photo, face.points, face.square, crop, results, strength)
