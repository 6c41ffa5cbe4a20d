"""The crops used for both datasets and projection targets."""

import numpy as np

from ganline.faces.models import Faces
from ganline.io.images import InvalidImageError, convert_channels, resize_image


def crop_faces(pixels: np.ndarray, size: int, faces: Faces, *, every: bool) -> list[tuple[np.ndarray, int]]:
    """Return the largest face, or `every` face, at size × size, each with its side in `pixels`."""
    pixels, limit = convert_channels(pixels, 3), None if every else 1
    if faces == "dlib":
        from ganline.faces.align import align_face
        from ganline.faces.landmarks import find_landmarks

        crops = [align_face(pixels, points, size) for points in find_landmarks(pixels, every)[:limit]]
    elif faces == "tight":
        from ganline.faces.tight import compute_tight_square, find_tight_landmarks

        tight_squares = map(compute_tight_square, find_tight_landmarks(pixels, every)[:limit])
        crops = [(square.crop_image(pixels, size), square.side) for square in tight_squares]
    else:
        from ganline.faces.anime import detect_anime_faces

        squares = detect_anime_faces(pixels)[:limit]
        crops = [(resize_image(pixels[y : y + side, x : x + side], size, size), side) for y, x, side in squares]
    if not crops:
        raise InvalidImageError("no face found")
    return crops
