"""Figures and tables that compare the models that translate between the classes of one dataset."""

from collections.abc import Mapping
from typing import Any

from ganline.metrics.definitions import COMMON_DEFINITIONS, MetricDefinition
from ganline.metrics.evaluation import ClassComparison
from ganline.metrics.figures import Figure
from ganline.report.tables import Table, make_table

MAX_COLUMN_COUNT = 8
PAIR_NOTE = (
    "A model of one pair of classes is scored on images of its source class, and any other model on images of every "
    "class but the target. FID rises as the number of images falls, and KID does not."
)
Comparisons = Mapping[str, ClassComparison]  # by the label of the run


def _make_figure(comparisons: Comparisons, source: str | None, target: str) -> Figure | None:
    """The runs that translate class `source`, or with None every class, to `target`; None if fewer than two do."""
    rows = {
        label: comparison.figure.rows[1 + comparison.target_classes.index(target)]
        for label, comparison in comparisons.items()
        if target in comparison.target_classes and comparison.source_class in (None, source)
    }
    shared = next(iter(comparisons.values())).figure
    columns = [index for index, name in enumerate(shared.column_labels) if name != target and source in (None, name)]
    if len(rows) < 2 or not (columns := columns[:MAX_COLUMN_COUNT]):
        return None
    return Figure(
        f"From {source or 'the other classes'} to {target}: the same inputs through every model.",
        [[row[index] for index in columns] for row in (shared.rows[0], *rows.values())],
        ["Input", *rows],
        [shared.column_labels[index] for index in columns],
    )


def make_class_figures(comparisons: Comparisons) -> list[Figure]:
    """A figure for each pair of classes that a run is limited to, then one for each remaining target class."""
    pairs = dict.fromkeys(
        (comparison.source_class, target) for comparison in comparisons.values() for target in comparison.target_classes
    )
    limited = [(source, target) for source, target in pairs if source]
    remaining = [(source, target) for source, target in pairs if target not in {name for _, name in limited}]
    return [figure for pair in (*limited, *remaining) if (figure := _make_figure(comparisons, *pair))]


def make_class_table(comparisons: Comparisons, metrics: Mapping[str, Mapping[str, Any]], key: str) -> Table:
    """The metric `key`, with a row for each run and a column for each target class. `metrics` is by run label."""
    rows, columns, definition = [], {}, COMMON_DEFINITIONS[key]
    for label, comparison in comparisons.items():
        cells: dict[str, float | None] = {}
        for name, values in metrics[label]["by_class"].items():
            columns[f"[{name}]"] = MetricDefinition(f"To {name}", "", definition.number_format)
            cells |= {f"[{name}]": values[key], f"[{name}]_error": values.get(f"{key}_error")}
        rows.append((f"{label}, from {comparison.source_class}" if comparison.source_class else label, cells))
    has_pair = any(comparison.source_class for comparison in comparisons.values())
    table = make_table(f"{definition.title} by class", rows, dict(sorted(columns.items())))
    return table._replace(notes=[definition.description, *[PAIR_NOTE] * (has_pair and key == "fid")])
