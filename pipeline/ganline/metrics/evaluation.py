"""The evaluator contract: what an evaluator returns, and how that is stored for DVC and the report.

An evaluator is a function (model directory, the run's config, the `evaluate` section) -> `Evaluation`. The report
shows whatever it returns, and knows no kind of model.
"""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ganline.config.errors import UserError
from ganline.io.dataset import Dataset
from ganline.io.files import create_directory_atomically, write_json
from ganline.io.model_store import CARD, open_model
from ganline.metrics.definitions import MetricDefinition
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.metrics.figures import Figure, Images, load_figure, save_figure
from ganline.metrics.results import RESULTS_DIRECTORY, get_metrics_path, save_metrics
from ganline.metrics.splits import select_input_split

MANIFEST = "evaluation.json"
BEST = "best"  # the subdirectory of a model and of its figures, and the key of its metrics


@dataclass(frozen=True)
class Comparison:
    """Runs of any section with an equal `key` are shown together: one table, and one row of images for each.

    Attributes:
        key: Identifies the inputs and the reference, for example by their digests.
        title: The heading of the comparison.
        inputs: The images that every run with this key receives.
        outputs: This run's result for each input, at the same size.
    """

    key: str
    title: str
    inputs: Images
    outputs: Images


@dataclass(frozen=True)
class ClassComparison:
    """Runs with an equal `key` are shown together for each target class, with the metrics under `by_class`.

    Attributes:
        key: The digest of the labelled dataset.
        figure: A row of inputs, which every run with this key receives, then a row for each target class. The
            column labels are the inputs' classes, and the caption is the heading of the comparison.
        source_class: The only class that this run translates; None if it translates every class.
    """

    key: str
    figure: Figure
    source_class: str | None

    @property
    def target_classes(self) -> Sequence[str]:
        return self.figure.row_labels[1:]


@dataclass(frozen=True)
class Evaluation:
    """The result of an evaluator.

    Attributes:
        card: The model's card, stored so that the report does not depend on the weights.
        metrics: Stored as JSON. Each number is a column of the report. A dict of dicts of numbers, such as
            `by_class`, is a table of its own.
        figures: By file stem, in the order of display.
        definitions: By key, for the metrics that `COMMON_DEFINITIONS` lacks. They are also DVC's headlines.
        comparison: This run's part of a comparison across runs.
        warnings: Shown beside the report's own, which cover `kid_unchanged` and `recall`.
        networks: The pretrained networks used besides `metrics["network"]`, for the list of licences.
        best: The evaluation of `best/`. `evaluate_snapshots` sets it; an evaluator does not.
        class_comparison: This run's part of a comparison across the models of a labelled dataset.
    """

    card: dict[str, Any]
    metrics: dict[str, Any]
    figures: Mapping[str, Figure]
    definitions: Mapping[str, MetricDefinition] = field(default_factory=dict)
    comparison: Comparison | None = None
    warnings: Sequence[str] = ()
    networks: Sequence[str] = ()
    best: Evaluation | None = None
    class_comparison: ClassComparison | None = None


Evaluator = Callable[[Path, Any, EvaluateConfig], Evaluation]


def count_dataset_images(dataset: Dataset) -> Counter[tuple[str, str]]:
    """Return the number of images by (label, split)."""
    return Counter(zip(dataset.read_column("label"), dataset.read_column("split"), strict=True))


def select_held_out_split(dataset: Dataset) -> str:
    """Return the split that a translation model's inputs come from. Store it as the metric `input_split`."""
    return select_input_split(count_dataset_images(dataset))


def evaluate_snapshots(
    evaluator: Evaluator, model_directory: Path, config: Any, evaluate_config: EvaluateConfig
) -> Evaluation:
    """Evaluate a model, and its `best/` if that has other weights."""
    evaluation, best_directory = evaluator(model_directory, config, evaluate_config), model_directory / BEST
    if best_directory.is_dir() and open_model(best_directory).digest != evaluation.card["sha256"]:
        return replace(evaluation, best=evaluator(best_directory, config, evaluate_config))
    return evaluation


def _write_directory(directory: Path, evaluation: Evaluation) -> None:
    comparison_entry = None
    if comparison := evaluation.comparison:
        figure = Figure(comparison.title, [comparison.inputs, comparison.outputs])
        comparison_entry = {"key": comparison.key} | save_figure(directory / "_comparison.png", figure)
    manifest: dict[str, Any] = {
        "figures": [save_figure(directory / f"{stem}.png", figure) for stem, figure in evaluation.figures.items()],
        "definitions": {key: asdict(definition) for key, definition in evaluation.definitions.items()},
        "comparison": comparison_entry,
        "warnings": list(evaluation.warnings),
        "networks": list(evaluation.networks),
    }
    if classes := evaluation.class_comparison:
        entry = save_figure(directory / "_classes.png", classes.figure)
        manifest["class_comparison"] = entry | {"key": classes.key, "source_class": classes.source_class}
    write_json(directory / MANIFEST, manifest)
    write_json(directory / CARD, evaluation.card)
    if evaluation.best:
        _write_directory(directory / BEST, evaluation.best)


def save_evaluation(evaluation: Evaluation, section: str, name: str) -> None:
    """Write results/samples/SECTION/NAME, and the run's files in results/metrics and results/headlines."""
    with create_directory_atomically(RESULTS_DIRECTORY / "samples" / section / name) as directory:
        _write_directory(directory, evaluation)
    best_metrics = {BEST: evaluation.best.metrics} if evaluation.best else {}
    save_metrics(section, name, evaluation.metrics | best_metrics, evaluation.definitions)


def _read_directory(directory: Path, metrics: dict[str, Any]) -> Evaluation:
    manifest, comparison = json.loads((directory / MANIFEST).read_bytes()), None
    if entry := manifest["comparison"]:
        comparison = Comparison(entry["key"], entry["caption"], *load_figure(directory, entry).rows)
    entry = manifest.get("class_comparison")
    return Evaluation(
        json.loads((directory / CARD).read_bytes()),
        {key: value for key, value in metrics.items() if key != BEST},
        {Path(entry["file"]).stem: load_figure(directory, entry) for entry in manifest["figures"]},
        {key: MetricDefinition(**fields) for key, fields in manifest["definitions"].items()},
        comparison,
        manifest["warnings"],
        manifest["networks"],
        _read_directory(directory / BEST, metrics[BEST]) if BEST in metrics else None,
        entry and ClassComparison(entry["key"], load_figure(directory, entry), entry["source_class"]),
    )


def load_evaluation(section: str, name: str) -> Evaluation:
    """Read what `save_evaluation` wrote."""
    directory, metrics_path = RESULTS_DIRECTORY / "samples" / section / name, get_metrics_path(section, name)
    for path in (directory / MANIFEST, metrics_path):
        if not path.is_file():
            raise UserError(f"{path} is missing. Run `dvc repro evaluate_{section}@{name}`.")
    return _read_directory(directory, json.loads(metrics_path.read_bytes()))
