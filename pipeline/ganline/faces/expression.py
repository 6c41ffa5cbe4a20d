"""A few measures of a face's expression, and the landmarks that would give another face the same.

Landmarks are x + iy in the face's tight square, from −1 to 1. Those of a small generated face are too noisy to
copy one by one, and they would also change the person.
"""

from typing import NamedTuple

import numpy as np

CHIN, MOUTH = np.arange(5, 12), np.arange(48, 68)
UPPER_LIP, LOWER_LIP = np.array([49, 50, 51, 52, 53, 61, 62, 63]), np.array([55, 56, 57, 58, 59, 65, 66, 67])
UPPER_EDGE, LOWER_EDGE = np.array([60, 61, 62, 63, 64]), np.array([60, 67, 66, 65, 64])  # of the mouth's opening
BROWS, INNER_BROWS, UPPER_LIDS = np.arange(17, 27), [20, 21, 22, 23], [37, 38, 43, 44]
CHIN_DROP = 0.55 * np.hanning(11)[2:-2]  # as a fraction of the mouth's opening
WIDTH_RATIO_RANGE = (0.72, 1.38)
WIDENING_LIFT = 0.25  # the muscles that widen a mouth also pull its corners up
MAX_CORNER_TRAVEL = 0.45  # of the way to the outline of the face
LIFT_GAIN = 1.2  # landmarks on a small face understate its expression
GAP_CURVE = (0.04, 0.08, 0.3), (0.0, 0.07, 0.24)  # and they part closed lips
MAX_BROW_CHANGE, MAX_LID_CHANGE = 0.08, 0.02


class Expression(NamedTuple):
    mouth_width: float
    corner_height: float  # above the middle of the upper lip's edge
    mouth_gap: float
    brow_height: float
    inner_brow_height: float
    lid_height: float


def measure_expression(points: np.ndarray) -> Expression:
    y = points.imag
    return Expression(
        abs(points[54] - points[48]),
        y[61:64].mean() - y[[48, 54]].mean(),
        y[65:68].mean() - y[61:64].mean(),
        *(y[[36, 39, 42, 45]].mean() - y[indices].mean() for indices in (BROWS, INNER_BROWS, UPPER_LIDS)),
    )


def move_landmarks(points: np.ndarray, before: Expression, after: Expression) -> np.ndarray:
    """Return a photo's `points`, changed as its crop was from `before` to `after`."""
    moved, own, change = points.copy(), measure_expression(points), Expression(*np.subtract(after, before))
    brow_lift = change.brow_height + (change.inner_brow_height - change.brow_height) * 2 * (np.hanning(10) - 0.45)
    moved[BROWS] -= 1j * brow_lift.clip(-MAX_BROW_CHANGE, MAX_BROW_CHANGE)
    moved[UPPER_LIDS] -= 1j * np.clip(0.6 * change.lid_height, -MAX_LID_CHANGE, MAX_LID_CHANGE)

    # Each half of the mouth is scaled by its own width, so that a turned face stays in perspective.
    across = (points - points[62]).real
    half_widths = np.abs(np.where(across < 0, across[48], across[54])) + 1e-3
    cornerness = np.square(across / half_widths).clip(0, 1)
    width_ratio = np.clip(after.mouth_width / before.mouth_width, *WIDTH_RATIO_RANGE)
    lift = LIFT_GAIN * change.corner_height
    opening = np.interp(after.mouth_gap, *GAP_CURVE) - own.mouth_gap
    if width_ratio > 1:
        lift = max(lift, 0) + WIDENING_LIFT * (width_ratio - 1) * own.mouth_width
    cheek_widths = np.abs(np.where(across < 0, across[3] - across[48], across[13] - across[54]))
    widening = np.minimum(width_ratio - 1, MAX_CORNER_TRAVEL * cheek_widths / half_widths)
    moved[MOUTH] += (widening * across - 1j * lift * (cornerness - 0.15))[MOUTH]
    moved[LOWER_LIP] += 1j * opening * (1 - cornerness[LOWER_LIP] ** 1.5)
    moved[CHIN] += 1j * CHIN_DROP * opening
    return moved
