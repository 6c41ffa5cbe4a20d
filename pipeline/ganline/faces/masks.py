"""Face segmentation of a cropped image."""

import cv2
import numpy as np

from ganline.faces.landmarks import find_landmarks
from ganline.io.images import InvalidImageError, convert_channels, resize_image

WORKING_SIDE = 256  # large enough for dlib, and small enough for GrabCut
GRABCUT_RADIUS = 1.5  # GrabCut may add pixels within this many face radii
GRABCUT_ITERATIONS = 5


def compute_face_mask(image: np.ndarray, grabcut: bool) -> np.ndarray:
    """Return a (size, size, 1) uint8 mask: 255 in the convex hull of the largest face's landmarks."""
    pixels = np.ascontiguousarray(resize_image(convert_channels(image, 3), WORKING_SIDE, WORKING_SIDE))
    if not (faces := find_landmarks(pixels)):
        raise InvalidImageError("no face found")
    hull = cv2.convexHull(np.rint(faces[0]).astype(np.int32))
    regions = np.full(pixels.shape[:2], cv2.GC_PR_BGD, np.uint8)
    if grabcut:
        (x, y), radius = cv2.minEnclosingCircle(hull)
        cv2.circle(regions, (round(x), round(y)), round(radius * GRABCUT_RADIUS), (cv2.GC_PR_FGD,), cv2.FILLED)
    cv2.fillConvexPoly(regions, hull, (cv2.GC_FGD,))
    if grabcut and (regions == cv2.GC_PR_BGD).any():
        cv2.setRNGSeed(0)
        background, foreground = np.zeros((2, 1, 65))
        cv2.grabCut(pixels, regions, (0, 0, 0, 0), background, foreground, GRABCUT_ITERATIONS, cv2.GC_INIT_WITH_MASK)
    inside = np.isin(regions, (cv2.GC_FGD, cv2.GC_PR_FGD))[..., None]
    return resize_image(inside.astype(np.uint8) * np.uint8(255), len(image), len(image))
