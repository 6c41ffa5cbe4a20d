"""Anime face detection with nagadomi's cascade."""

import threading

import cv2
import numpy as np

from ganline.faces.models import resolve_model_path
from ganline.io.images import resize_image

SEARCH_SIDE_RANGE = (160, 1280)  # the longer side is scaled into this range
MARGIN = 1.25  # the cascade's box ends at the brow and the chin; this includes some hair
_local = threading.local()  # a cascade keeps state during detection


def detect_anime_faces(pixels: np.ndarray) -> list[tuple[int, int, int]]:
    """Return (top, left, side) of a square around each face and within the image, largest first."""
    if not hasattr(_local, "cascade"):
        _local.cascade = cv2.CascadeClassifier(str(resolve_model_path("anime")))
    height, width = pixels.shape[:2]
    scale = float(np.clip(max(height, width), *SEARCH_SIDE_RANGE)) / max(height, width)
    small = resize_image(pixels, max(1, round(height * scale)), max(1, round(width * scale)))
    gray = cv2.equalizeHist(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))
    border = min(gray.shape) // 8  # so that a face which fills the image is detected too
    gray = np.pad(gray, border, mode="edge")
    boxes = _local.cascade.detectMultiScale(gray, scaleFactor=1.1, minNeighbors=5, minSize=(40, 40))
    squares = []
    for x, y, box, _ in sorted(map(tuple, boxes), key=lambda box: (-box[2], box)):
        side = min(round(box * MARGIN / scale), height, width)
        top, left = (round((start - border + box / 2) / scale - side / 2) for start in (y, x))
        squares.append((min(max(top, 0), height - side), min(max(left, 0), width - side), side))
    return squares
