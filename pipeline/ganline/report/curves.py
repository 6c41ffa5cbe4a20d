"""A training history as line charts with axes, in SVG coordinates."""

import csv
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

PLOT_WIDTH, PLOT_HEIGHT = 240, 130
# For the columns of history.csv whose names alone would mislead.
CURVE_TITLES = {"path_length": "path length penalty", "r1": "R1 penalty", "score": "snapshot score"}


class Axis(NamedTuple):
    positions: np.ndarray  # of the values
    ticks: list[tuple[float, str]]  # (position, label)


class Curve(NamedTuple):
    title: str
    caption: str
    points: str  # for an SVG polyline
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def _make_axis(values: np.ndarray, minimum: float, start: float, end: float) -> Axis:
    """Map `values` to start..end, extended to ticks at multiples of 1, 2 or 5 times a power of ten."""
    span = (values.max() - minimum) or abs(minimum) or 1
    power = 10.0 ** math.floor(math.log10(span / 4))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= span / 4)
    first = math.floor(minimum / step)
    ticks = step * np.arange(first, max(math.ceil(values.max() / step), first + 1) + 1)
    positions = np.linspace(start, end, len(ticks))
    labels = [f"{tick:.6g}" for tick in ticks]
    return Axis(np.interp(values, ticks, positions), list(zip(positions.round(1).tolist(), labels, strict=True)))


def _make_curve(name: str, kimg: np.ndarray, values: np.ndarray) -> Curve:
    x_axis, y_axis = _make_axis(kimg, 0, 0, PLOT_WIDTH), _make_axis(values, values.min(), PLOT_HEIGHT, 0)
    return Curve(
        CURVE_TITLES.get(name, name.replace("_", " ")),
        f"{values[0]:.3g} at first, {values[-1]:.3g} at {kimg[-1]:.6g} kimg",
        " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(x_axis.positions, y_axis.positions, strict=True)),
        x_axis.ticks,
        y_axis.ticks,
    )


def read_curves(path: Path) -> list[Curve]:
    """Return a chart for each column of a history.csv that has at least two finite values."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    curves = []
    for name in list(rows[0])[1:] if rows else []:
        points = np.array([(float(row["kimg"]), float(row[name] or "nan")) for row in rows])
        if len(points := points[np.isfinite(points[:, 1])]) > 1:
            curves.append(_make_curve(name, *points.T))
    return curves
