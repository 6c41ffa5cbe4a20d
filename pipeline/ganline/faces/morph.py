"""Transferring an expression from a small edited crop to the full-size photo.

Enlarging the crop would blur the face and lose its colour. Instead the photo's own pixels move as the landmarks
do. Positions are x + iy in the face's tight square, from −1 to 1.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from ganline.faces.expression import (
    LOWER_EDGE,
    LOWER_LIP,
    UPPER_EDGE,
    UPPER_LIP,
    Expression,
    measure_expression,
    move_landmarks,
)
from ganline.faces.landmarks import predict_frame_landmarks
from ganline.faces.square import FaceSquare
from ganline.faces.tight import compute_tight_square

REACH = 1.45  # nothing moves beyond this radius
MOUTH_REACH = 0.3
GRID_SIDE = 96
KERNEL_WIDTH, REGULARIZATION = 0.15, 0.005
CLOSED_GAP, OPEN_GAP = 0.03, 0.06  # dlib's inner lips are a little apart even in a closed mouth
LIP_LINE_WIDTH = 0.018
TEETH_LEVELS = (0.5, 0.85)  # the brightness of an open mouth, relative to the skin, without and with teeth
TEETH_LUMA = 190  # under normal light; the skin tells how dark the scene is, but may be dark itself
TOOTH_HEIGHT, TOOTH_WIDTH = 0.105, 0.095
CAVITY_COLOUR, TEETH_COLOUR = np.array([0.3, 0.11, 0.11]), np.array([1.13, 1.05, 0.95])


def _interpolate_offsets(points: np.ndarray, offsets: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """A smooth field with `offsets` at `points`, which fades to 0 towards `REACH`."""

    def compute_kernel(first: np.ndarray) -> np.ndarray:
        distance = np.abs(first[..., None] - points) / KERNEL_WIDTH
        return (1 + distance) * np.exp(-distance)

    weights = np.linalg.solve(compute_kernel(points) + REGULARIZATION * np.eye(len(points)), offsets)
    return compute_kernel(positions) @ weights * ((REACH - np.abs(positions)) / 0.25).clip(0, 1)


def _resize_field(field: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(field.astype(np.complex64)[..., None].view(np.float32), shape[::-1]).view(np.complex64)[..., 0]


def _sample_image(image: np.ndarray, positions: np.ndarray) -> np.ndarray:
    x, y = positions.real.astype(np.float32), positions.imag.astype(np.float32)
    return cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT_101).astype(np.float32)


def _trace_lip(points: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The height at `x` of a smooth curve through a lip's `points`; beyond the corners it is theirs."""
    start, end = points[0], points[-1]

    def compute_terms(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        t = ((positions - start.real) / max((end - start).real, 1e-3)).clip(0, 1)
        return start.imag + t * (end - start).imag, (4 * t * (1 - t)) ** 0.8

    line, bulge = compute_terms(points.real)
    height = bulge @ (points.imag - line) / (bulge @ bulge + 1e-6)
    line, bulge = compute_terms(x)
    return line + height * bulge


def _analyse_face(image: np.ndarray, square: FaceSquare) -> tuple[Expression, float, float]:
    """The expression of the face in `square`, how clearly it shows teeth (0 to 1), and its skin's luma."""
    grey = square.crop_image(image, GRID_SIDE).mean(2).astype(np.uint8)
    pixels = predict_frame_landmarks(grey) @ [1, 1j]
    skin = max(float(np.quantile(grey[GRID_SIDE // 2 : -GRID_SIDE // 8, GRID_SIDE // 4 : -GRID_SIDE // 4], 0.85)), 1)
    inside = pixels[61:64] + np.linspace(0.25, 0.6, 4)[:, None] * (pixels[67:64:-1] - pixels[61:64])
    teeth = np.interp(_sample_image(grey, inside).mean() / skin, TEETH_LEVELS, (0, 1))
    return measure_expression(pixels * 2 / GRID_SIDE), float(teeth), skin


def _render_mouth(across: np.ndarray, depth: np.ndarray, half_width: float, teeth: float) -> np.ndarray:
    """The inside of a mouth, in about 0..1. A small crop has too few pixels to show single teeth.

    Args:
        across: The horizontal distance from the middle of the mouth.
        depth: The distance below the upper lip.
        half_width: Half of the mouth's width.
        teeth: How far the upper teeth show, from 0 to 1.
    """
    side = (across / half_width).clip(-1, 1)
    phase = np.arcsin(0.95 * side) * half_width / TOOTH_WIDTH  # the arch foreshortens the outer teeth
    edge = np.abs(2 * (phase % 1) - 1) ** 6
    height = TOOTH_HEIGHT * (0.2 + 0.8 * teeth) * (1 - 0.3 * side**2 - 0.1 * edge)
    coverage = ((height - depth) / 0.014).clip(0, 1) * (0.5 + 0.5 * teeth)
    coverage *= (1 - 0.85 * np.abs(side) ** 2.5) * (1 - 0.22 * edge) * (0.6 + 0.4 * np.tanh(depth.clip(0) / 0.025))
    cavity = CAVITY_COLOUR * (0.5 + 4 * depth * (1 - side**2))[..., None]
    return cavity + coverage[..., None] * (TEETH_COLOUR - cavity)


def morph_face(
    photo: np.ndarray,
    points: np.ndarray,
    square: FaceSquare,
    crop: np.ndarray,
    results: Sequence[np.ndarray],
    strength: float,
) -> np.ndarray:
    """Return `photo` with the median expression of `results`.

    Args:
        photo: A uint8 RGB image.
        points: The face's (68, 2) landmarks in `photo`.
        square: Where in `photo` the crops are.
        crop: The model's input.
        results: The model's results for `crop`.
        strength: The fraction of the way that each landmark moves.
    """
    face = compute_tight_square(points)
    in_crop, source = square.to_crop_square(face, len(crop)), (points @ [1, 1j] - face.center) / face.right
    before = _analyse_face(crop, in_crop)[0]
    _, own_teeth, skin = _analyse_face(photo, face)
    expressions, teeth_values, _ = zip(*(_analyse_face(image, in_crop) for image in results), strict=True)
    final = move_landmarks(source, before, Expression(*np.median(expressions, axis=0)))
    teeth = float(np.median(teeth_values))
    target = source + strength * (final - source)
    region, pixels = face.get_region(photo.shape, REACH)
    positions = (pixels - face.center) / face.right
    coarse = _resize_field(positions, (GRID_SIDE, GRID_SIDE))

    def compute_offsets(ignored: np.ndarray) -> np.ndarray:
        field = _interpolate_offsets(np.delete(target, ignored), np.delete(source - target, ignored), coarse)
        return face.right * _resize_field(field, pixels.shape)

    # The lips part or meet, so each has its own field. The two are blended beyond the corners of the mouth.
    upper, lower = (_trace_lip(target[edge], positions.real) for edge in (UPPER_EDGE, LOWER_EDGE))
    across, half_width = positions.real - target[[60, 64]].mean().real, abs(target[64] - target[60]) / 2 + 1e-3
    blend_width = 0.02 + (np.abs(across) - 0.8 * half_width).clip(0)
    is_below = ((positions.imag - (upper + lower) / 2) / blend_width + 0.5).clip(0, 1)
    offsets = compute_offsets(LOWER_LIP)
    result = _sample_image(photo, pixels + offsets + is_below * (compute_offsets(UPPER_LIP) - offsets))

    own_gap, gap, final_gap = (measure_expression(landmarks).mouth_gap for landmarks in (source, target, final))
    # Only the mouth's neighbourhood changes from here on, which matters for a large photo.
    near = (np.abs(across) < 1.3 * half_width) & (np.abs(positions.imag - (upper + lower) / 2) < MOUTH_REACH)
    height, across, upper, lower = (x[near] for x in (positions.imag, across, upper, lower))
    if own_gap > max(OPEN_GAP, 0.5 * final_gap) and (final_gap < OPEN_GAP or abs(own_teeth - teeth) < 0.5):
        mouth = _sample_image(photo, pixels + compute_offsets(np.array([], int)))[near]
    else:
        mouth = skin**0.6 * TEETH_LUMA**0.4 * _render_mouth(across, height - upper, half_width, teeth)
    opacity = (np.minimum(height - upper, lower - height) / 0.015).clip(0, 1)
    opacity *= np.interp(gap - min(own_gap, CLOSED_GAP), (0, CLOSED_GAP), (0, 1)) * min(4 * strength, 1)
    lips = result[near] + opacity[..., None] * (mouth - result[near])
    # Lips that have closed need the shadow between them, which also hides the last row of teeth.
    closure = np.interp(gap, (0, CLOSED_GAP), (1, 0)) * np.interp(own_gap, (CLOSED_GAP, OPEN_GAP), (0, 1))
    line = np.exp(-np.square((height - (upper + lower) / 2) / LIP_LINE_WIDTH) - (across / half_width) ** 8)
    result[near] = lips + (0.9 * closure * line)[..., None] * (1.3 * skin * CAVITY_COLOUR - lips)
    output = photo.copy()
    output[region] = np.rint(result).clip(0, 255)
    return output
