"""Metrics as tables, with the definition of each column."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ganline.metrics.definitions import COMMON_DEFINITIONS, MetricDefinition

Metrics = Mapping[str, Any]

COUNT_DEFINITIONS = {
    "samples": MetricDefinition("Generated", "Number of images evaluated.", ",d"),
    "reference_samples": MetricDefinition("Real", "Number of real images in the reference.", ",d"),
}


class Table(NamedTuple):
    corner: str
    columns: list[MetricDefinition]
    rows: list[tuple[str, list[str]]]  # (label, cells)
    notes: list[str]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _format_cell(metrics: Metrics, key: str, definition: MetricDefinition) -> str:
    """A metric `KEY_error` is shown as the standard error of `KEY`."""
    if not _is_number(metrics.get(key)):
        return "–"
    error = metrics.get(f"{key}_error")
    return format(metrics[key], definition.number_format) + (
        f" ± {float(f'{error:.2g}'):g}" if _is_number(error) else ""
    )


def _list_protocol_notes(rows: Sequence[Metrics]) -> list[str]:
    measured = [row for row in rows if {"network", "resize"} <= row.keys()]
    notes = [f"Measured with {row['network']} and the {row['resize']} resize." for row in measured]
    if any(row.get("input_split") == "train" for row in rows):
        notes.append("A dataset without held-out images was evaluated on its training images.")
    if any(row.get("go_by") == "kid" for row in measured):
        notes.append("With this few images FID is too high, so rank by KID.")
    if not all(row.get("comparable_with_published") for row in measured):
        notes.append(
            "Not comparable with published values, which use inception-2015, the legacy resize, 50,000 images and "
            "a whole dataset."
        )
    return list(dict.fromkeys(notes))


def make_table(corner: str, rows: Sequence[tuple[str, Metrics]], definitions: Mapping[str, MetricDefinition]) -> Table:
    """Return a column for each number in `rows`. A key without a definition is its own heading.

    Args:
        corner: The heading of the row labels.
        rows: (label, metrics) pairs.
        definitions: By key, in addition to `COMMON_DEFINITIONS`.
    """
    known = COMMON_DEFINITIONS | dict(definitions)
    found = dict.fromkeys(key for _, metrics in rows for key, value in metrics.items() if _is_number(value))
    errors = {f"{key}_error" for key in found}
    keys = [key for key in known | found if key in found and key not in errors]
    is_fid_primary = all(metrics.get("go_by") == "fid" for _, metrics in rows)
    keys.sort(key=lambda key: (key in COUNT_DEFINITIONS, not (is_fid_primary and key == "fid")))
    columns = {key: (COUNT_DEFINITIONS | known).get(key, MetricDefinition(key, "", ".4g")) for key in keys}
    cells = [(label, [_format_cell(metrics, *column) for column in columns.items()]) for label, metrics in rows]
    return Table(corner, list(columns.values()), cells, _list_protocol_notes([metrics for _, metrics in rows]))


def make_nested_tables(metrics: Metrics, definitions: Mapping[str, MetricDefinition]) -> list[Table]:
    """Return a table for each dict of dicts in `metrics`, such as `by_class`."""
    return [
        make_table(key.replace("_", " ").capitalize(), list(rows.items()), definitions)
        for key, rows in metrics.items()
        if isinstance(rows, dict) and rows and all(isinstance(row, dict) for row in rows.values())
    ]
