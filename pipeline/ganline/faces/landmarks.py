"""dlib's 68 landmarks of the photographed faces in an image, at any rotation."""

import functools
import threading
from typing import Any, NamedTuple

import cv2
import dlib
import numpy as np

from ganline.faces.models import resolve_model_path

# The detector finds faces from 80 pixels across and up to about 20° from upright. Most images need only
# the first, cheapest search.
SEARCH_SIDES = (640, 1600)
SEARCH_ANGLES = (0, 30, -30, 90, -90, 180, 60, -60, 120, -120, 150, -150)
CONFIDENT_SCORE = 0.6  # false positives and tilted faces seldom reach this detector score
MIN_SCORE = 0.2  # the threshold in an image without a confident detection
LANDMARK_TOLERANCE = 0.04  # of the face's radius
PATCH_SIDE = 320  # the side of the upright copy of a face in which its landmarks are predicted
FRAME_BOX = np.array([0.05, 0.09, 0.95, 0.99])  # the detector's usual box in FER2013's frames, as fractions
FRAME_SIDE, FRAME_MARGIN = 96, 24
_local = threading.local()  # the detector keeps state during detection


class Face(NamedTuple):
    points: np.ndarray  # (68, 2): x and y in the image
    score: float


@functools.cache
def _load_predictor() -> Any:
    return dlib.shape_predictor(str(resolve_model_path("dlib")))


def _get_detector() -> Any:
    if not hasattr(_local, "detector"):
        _local.detector = dlib.get_frontal_face_detector()
    return _local.detector


def _detect_in_view(pixels: np.ndarray, to_view: np.ndarray, shape: tuple[int, int]) -> list[Face]:
    """Detect faces in the image warped by the affine map `to_view`, and map the landmarks back."""
    scale = float(np.hypot(*to_view[0, :2]))
    source, to_view = pixels, to_view.copy()
    if scale < 0.7:  # warping alone would alias
        height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
        source = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
    shrink = np.divide(pixels.shape[1::-1], source.shape[1::-1])
    from_source = np.column_stack([to_view[:, :2] * shrink, to_view @ [*(shrink - 1) / 2, 1]])
    view = cv2.warpAffine(source, from_source, shape, borderMode=cv2.BORDER_REPLICATE)
    back = cv2.invertAffineTransform(to_view)
    boxes, scores, _ = _get_detector().run(view, 0, 0.0)
    shapes = (_load_predictor()(view, box).parts() for box in boxes)
    points = (np.array([(point.x, point.y, 1) for point in parts]) @ back.T for parts in shapes)
    return [Face(*face) for face in zip(points, scores, strict=True)]


def _compute_view_matrix(center: np.ndarray, degrees: float, scale: float, shape: tuple[int, int]) -> np.ndarray:
    to_view = cv2.getRotationMatrix2D(tuple(map(float, center)), degrees, scale)
    to_view[:, 2] += np.divide(shape, 2) - center
    return to_view


def _detect_at_angle(pixels: np.ndarray, degrees: float, scale: float) -> list[Face]:
    size = np.array(pixels.shape[1::-1])
    cos, sin = abs(np.cos(np.radians(degrees))), abs(np.sin(np.radians(degrees)))
    width, height = (int(side) + 16 for side in np.array([[cos, sin], [sin, cos]]) @ size * scale)
    return _detect_in_view(pixels, _compute_view_matrix(size / 2, degrees, scale, (width, height)), (width, height))


def compute_face_radius(points: np.ndarray) -> float:
    """Return the largest distance of a landmark from their mean."""
    return float(np.linalg.norm(points - points.mean(0), axis=1).max())


def _is_same_face(a: Face, b: Face) -> bool:
    return bool(
        np.linalg.norm(a.points.mean(0) - b.points.mean(0))
        < max(compute_face_radius(a.points), compute_face_radius(b.points))
    )


def _redetect_face(pixels: np.ndarray, face: Face, angle: float) -> list[Face]:
    """Redetect `face` in a view that levels its eyes, and then rotates by `angle` degrees."""
    dx, dy = face.points[42:48].mean(0) - face.points[36:42].mean(0)
    shape, scale = (PATCH_SIDE, PATCH_SIDE), PATCH_SIDE / 4 / compute_face_radius(face.points)
    to_view = _compute_view_matrix(face.points.mean(0), np.degrees(np.arctan2(dy, dx)) + angle, scale, shape)
    return [other for other in _detect_in_view(pixels, to_view, shape) if _is_same_face(face, other)]


def _refine_face(pixels: np.ndarray, face: Face) -> Face:
    """Refine the landmarks on an upright view: on a tilted face they underestimate the tilt.

    A false positive is seldom detected a second time, which lowers its score.
    """
    redetections = [other for angle in (0, 30, -30) for other in _redetect_face(pixels, face, angle)]
    if not redetections:
        return face._replace(score=face.score - CONFIDENT_SCORE + MIN_SCORE)
    best = max(redetections, key=lambda other: other.score)
    redetections += _redetect_face(pixels, best, 0) or [best]
    # The landmarks jitter with the detector's box, so average the detections that agree with the last.
    last = redetections[-1].points
    agreeing = [
        other.points
        for other in (face, *redetections)
        if np.abs(other.points - last).mean() < LANDMARK_TOLERANCE * compute_face_radius(last)
    ]
    return Face(np.mean(agreeing, 0), max(other.score for other in redetections))


def predict_frame_landmarks(pixels: np.ndarray) -> np.ndarray:
    """Return the (68, 2) points of an upright face that fills a square image."""
    view = cv2.resize(pixels, (FRAME_SIDE, FRAME_SIDE))
    view = cv2.copyMakeBorder(view, FRAME_MARGIN, FRAME_MARGIN, FRAME_MARGIN, FRAME_MARGIN, cv2.BORDER_REPLICATE)
    box = dlib.rectangle(*np.rint(FRAME_BOX * (FRAME_SIDE - 1) + FRAME_MARGIN).astype(int).tolist())
    points = np.array([(point.x, point.y) for point in _load_predictor()(view, box).parts()])
    return (points - FRAME_MARGIN + 0.5) * len(pixels) / FRAME_SIDE - 0.5


def find_landmarks(pixels: np.ndarray, every: bool = False) -> list[np.ndarray]:
    """Return each face's (68, 2) points, largest first. Unless `every`, small faces may be missed."""
    longest = max(pixels.shape[:2])
    coarse, fine = (min(side / longest, 2) for side in SEARCH_SIDES)
    searches = [(0, fine)] if every else [(0, coarse), (0, fine)]
    searches += [(degrees, min(1024 / longest, 1.5)) for degrees in SEARCH_ANGLES[1:]]
    detections: list[Face] = []
    for degrees, scale in dict.fromkeys(searches):
        detections += [_refine_face(pixels, face) for face in _detect_at_angle(pixels, degrees, scale)]
        if any(face.score >= CONFIDENT_SCORE for face in detections):
            break
    faces: list[Face] = []
    # Otherwise a large false positive could rank above a confident detection.
    threshold = CONFIDENT_SCORE if any(face.score >= CONFIDENT_SCORE for face in detections) else MIN_SCORE
    for face in sorted(detections, key=lambda face: -face.score):
        if face.score >= threshold and not any(_is_same_face(face, other) for other in faces):
            faces.append(face)
    return sorted((face.points for face in faces), key=compute_face_radius, reverse=True)
