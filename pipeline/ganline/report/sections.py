"""The content of the report, read from results/. Models come from the registry, with no branch on their kind."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ganline.config.params import get_runs
from ganline.metrics.definitions import MetricDefinition
from ganline.metrics.diagnostics import list_metric_warnings
from ganline.metrics.evaluation import ClassComparison, Evaluation, load_evaluation
from ganline.metrics.figures import Figure
from ganline.metrics.results import RESULTS_DIRECTORY, get_metrics_path
from ganline.models.registry import ModelSpec, list_model_specs
from ganline.nn.pretrained.weights import SOURCES, get_licence
from ganline.report.class_comparisons import make_class_figures, make_class_table
from ganline.report.curves import Curve, read_curves
from ganline.report.images import read_image_grid
from ganline.report.tables import Table, make_nested_tables, make_table

PROJECTION_ROW_LABELS = ("Target", "Initial latent", "Optimized")
PROJECTION_DEFINITIONS = {
    "lpips": MetricDefinition("LPIPS", "Perceptual distance from the target. Lower is better.", ".3f"),
    "psnr": MetricDefinition("PSNR (dB)", "Pixel accuracy against the target. Higher is better.", ".1f"),
    "ms_ssim": MetricDefinition("MS-SSIM", "Structural similarity to the target; 1 means identical.", ".3f"),
    "lpips_of_guess": MetricDefinition("LPIPS, initial", "LPIPS before optimization.", ".3f"),
    "psnr_of_guess": MetricDefinition("PSNR, initial", "PSNR before optimization.", ".1f"),
    "ms_ssim_of_guess": MetricDefinition("MS-SSIM, initial", "MS-SSIM before optimization.", ".3f"),
    "pictures": MetricDefinition("Images", "Number of images projected.", ",d"),
    "seconds_a_picture": MetricDefinition("Seconds per image", "Wall time, including compilation.", ".2f"),
}


@dataclass
class Entry:
    """A run, a dataset or a comparison: a subsection of the page."""

    title: str
    text: str = ""
    warnings: Sequence[str] = ()
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    curves: Sequence[Curve] = ()
    collapsed_figures: dict[str, Sequence[Figure]] = field(default_factory=dict)  # by summary
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass
class Section:
    title: str
    entries: list[Entry]
    table: Table | None = None


@dataclass(frozen=True)
class ModelRun:
    spec: ModelSpec
    name: str
    evaluation: Evaluation | None

    @property
    def label(self) -> str:
        return f"{self.name} ({self.spec.title})"


def list_model_runs(params: dict[str, Any]) -> list[ModelRun]:
    """Runs come from `params`, so the stale results of a removed run are omitted."""
    return [
        ModelRun(spec, name, load_evaluation(spec.section, name) if spec.evaluator else None)
        for spec in list_model_specs()
        for name, values in get_runs(params, spec.section).items()
        if not spec.shared_section or values["kind"] == spec.kind
    ]


def _describe_snapshot(name: str, evaluation: Evaluation) -> str:
    kimg = (evaluation.card.get("trained") or {}).get("kimg")
    return f"{name}, {kimg:g} kimg" if kimg else name


def _make_run_table(runs: Sequence[ModelRun], show_kinds: bool) -> Table | None:
    rows, definitions = [], dict[str, MetricDefinition]()
    for run in runs:
        if evaluation := run.evaluation:
            label = run.label if show_kinds else run.name
            rows.append((label, evaluation.metrics))
            if evaluation.best:
                rows.append((f"{label} best/", evaluation.best.metrics))
            definitions |= evaluation.definitions
    return make_table("Run", rows, definitions) if rows else None


def _label_figures(snapshot: str, evaluation: Evaluation) -> list[Figure]:
    prefix = _describe_snapshot(snapshot, evaluation)
    return [replace(figure, caption=f"{prefix}. {figure.caption}") for figure in evaluation.figures.values()]


def _add_evaluation(entry: Entry, evaluation: Evaluation) -> None:
    entry.warnings = [*list_metric_warnings(evaluation.metrics), *evaluation.warnings]
    entry.tables = make_nested_tables(evaluation.metrics, evaluation.definitions)
    entry.settings = {key: value for key, value in evaluation.card.get("settings", {}).items() if value is not None}
    entry.figures = list(evaluation.figures.values())
    if best := evaluation.best:
        last_figures, best_figures = _label_figures("Last weights", evaluation), _label_figures("best/", best)
        entry.figures = [*last_figures[:1], *best_figures[:1], *last_figures[1:]]
        entry.collapsed_figures["Other figures of best/"] = best_figures[1:]
        entry.warnings += [f"best/: {warning}" for warning in list_metric_warnings(best.metrics)]


def _make_run_entry(run: ModelRun) -> Entry:
    entry = Entry(run.label if run.spec.shared_section else run.name)
    if run.evaluation:
        _add_evaluation(entry, run.evaluation)
    history_directory = RESULTS_DIRECTORY / "history" / run.spec.section / run.name
    if history_directory.is_dir():
        entry.curves = read_curves(history_directory / "history.csv")
        rows = read_image_grid(history_directory / "progress.png")
        labels = [*(f"Preview {index}" for index in range(1, len(rows))), "Final"]
        caption = "The same inputs throughout. The training length doubles from each preview to the next."
        entry.collapsed_figures["Progress over training"] = [Figure(caption, rows, labels)]
    return entry


def make_model_sections(runs: Sequence[ModelRun]) -> Iterator[Section]:
    by_section = defaultdict(list)
    for run in runs:
        by_section[run.spec.section].append(run)
    for name, members in by_section.items():
        is_shared = bool(members[0].spec.shared_section)
        title = name.replace("_", " ").capitalize() if is_shared else members[0].spec.title
        yield Section(title, [_make_run_entry(run) for run in members], _make_run_table(members, is_shared))


def _make_class_entries(runs: Sequence[ModelRun]) -> Iterator[Entry]:
    by_key, metrics = defaultdict[str, dict[str, ClassComparison]](dict), {}
    for run in runs:
        if run.evaluation and (comparison := run.evaluation.class_comparison):
            by_key[comparison.key][run.label], metrics[run.label] = comparison, run.evaluation.metrics
    for comparisons in by_key.values():
        if len(comparisons) > 1:
            tables = [make_class_table(comparisons, metrics, key) for key in ("fid", "kid")]
            title = next(iter(comparisons.values())).figure.caption
            yield Entry(title, tables=tables, figures=make_class_figures(comparisons))


def make_comparison_section(runs: Sequence[ModelRun]) -> Section:
    by_key = defaultdict(list)
    for run in runs:
        if run.evaluation and (comparison := run.evaluation.comparison):
            by_key[comparison.key].append((run, comparison))
    entries = []
    for members in by_key.values():
        if len(members) > 1:
            first = members[0][1]
            rows = [first.inputs, *(comparison.outputs for _, comparison in members)]
            labels = ["Input", *(run.label for run, _ in members)]
            table = _make_run_table([run for run, _ in members], show_kinds=True)
            figure = Figure("The same inputs through every model.", rows, labels)
            entries.append(Entry(first.title, tables=[table] if table else [], figures=[figure]))
    return Section("Comparisons", [*entries, *_make_class_entries(runs)])


def make_projection_section(params: dict[str, Any]) -> Section:
    entries, metrics = [], []
    for name in get_runs(params, "project"):
        metrics.append((name, json.loads(get_metrics_path("project", name).read_bytes())))
        rows = read_image_grid(RESULTS_DIRECTORY / "projections" / name / "summary/sheet.png")
        figure = Figure("Each target above its initial and final reconstruction.", rows, PROJECTION_ROW_LABELS)
        entries.append(Entry(name, figures=[figure]))
    return Section("Projection", entries, make_table("Run", metrics, PROJECTION_DEFINITIONS))


def _make_dataset_entry(name: str) -> Entry:
    directory = RESULTS_DIRECTORY / "data" / name
    counts, rows = (json.loads((directory / "counts.json").read_bytes()), read_image_grid(directory / "sheet.png"))
    splits = ", ".join(f"{count} {split}" for split, count in counts["splits"].items())
    classes = ", ".join(f"{label}: {sum(by_split.values())}" for label, by_split in counts["classes"].items())
    text = f"{counts['count']} images ({splits}), {counts['skipped']} skipped. {classes}"
    labels = sorted(label for label in counts["classes"] if label)[: len(rows)]
    if len(labels) != len(rows):
        images, labels = [image for row in rows for image in row], []
        rows = [images[start : start + 8] for start in range(0, len(images), 8)][:4]
    return Entry(name, text, figures=[Figure(f"A sample of {name}.", [row[:8] for row in rows], labels)])


def make_data_section(params: dict[str, Any]) -> Section:
    return Section("Data", [_make_dataset_entry(name) for name in get_runs(params, "datasets")])


def list_licences(runs: Sequence[ModelRun], params: dict[str, Any]) -> dict[str, list[str]]:
    """Return the licences of the data and weights of each run, and those of the metrics' networks."""
    licences, networks = {}, {"vgg16"} if get_runs(params, "project") else set()
    for run in runs:
        if evaluation := run.evaluation:
            licences[run.label] = evaluation.card.get("licences", [])
            networks |= {*evaluation.networks, evaluation.metrics.get("network", "")} & SOURCES.keys()
    return licences | ({"Metrics": [get_licence(name) for name in sorted(networks)]} if networks else {})
