"""The tight crop, from the brows to the chin: the framing of FER2013 and of Kaggle's CK+."""

import numpy as np

from ganline.faces.landmarks import find_landmarks, predict_frame_landmarks
from ganline.faces.square import FaceSquare

# The eyes and the top of the upper lip, as x + iy in a square from −1 to 1. An expression hardly moves them.
TEMPLATE = np.array([-0.39 - 0.32j, 0.39 - 0.32j, 0.39j])
MAX_CROPPED_SIDE = 64  # a square image up to this size is taken for a face that is cropped already


def compute_tight_square(points: np.ndarray) -> FaceSquare:
    """The similarity transform from `TEMPLATE` to the landmarks `points`, by least squares."""
    anchors = np.array([points[indices].mean(0) for indices in (slice(36, 42), slice(42, 48), [33, 50, 51, 52])])
    (right, center), *_ = np.linalg.lstsq(np.column_stack([TEMPLATE, np.ones(3)]), anchors @ [1, 1j])
    return FaceSquare(complex(center), complex(right))


def find_tight_landmarks(pixels: np.ndarray, every: bool) -> list[np.ndarray]:
    """As `find_landmarks`. The detector misses faces that fill a small frame, so those skip it."""
    height, width = pixels.shape[:2]
    return [predict_frame_landmarks(pixels)] if height == width <= MAX_CROPPED_SIDE else find_landmarks(pixels, every)
