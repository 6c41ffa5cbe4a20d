"""Finding the errors in params.yaml before any work: all at once, each under its key."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ganline.config.errors import UserError
from ganline.config.fields import Input, LocalWeights, WeightsRef, find_markers
from ganline.config.params import get_runs, suggest_name, validate_config
from ganline.config.runtime import read_runtime_config
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.project.graph import Graph, UpstreamError
from ganline.project.sections import Run, get_sections
from ganline.training.config import RunConfig


@dataclass
class ValidatedProject:
    runs: list[Run]
    evaluate: EvaluateConfig
    # By stage: local files that this machine lacks, and from which someone else made its current output.
    missing_files: dict[str, frozenset[Path]] = field(default_factory=dict)

    def list_evaluated_runs(self) -> list[Run]:
        return [run for run in self.runs if run.spec and run.spec.evaluator]

    def list_pretrained_weights(self) -> set[WeightsRef]:
        """What this machine must have for the stages that it can run."""
        refs = [
            ref
            for run in self.runs
            if isinstance(run.config, RunConfig)
            for ref in run.config.list_pretrained_weights()
        ]
        refs += [ref for run in self.list_evaluated_runs() for ref in run.config.list_evaluation_weights(self.evaluate)]
        missing = frozenset().union(*self.missing_files.values())
        return {WeightsRef(ref.name, ref.path) for ref in refs if ref.path not in missing}


def list_paths(config: Any, marker_class: type) -> list[Path]:
    """The paths that `config` has in the fields with this marker."""
    return [path for name in find_markers(type(config), marker_class) if (path := getattr(config, name))]


@contextmanager
def _collect_errors(errors: list[str], prefix: str = "") -> Iterator[None]:
    try:
        yield
    except UserError as error:
        errors += [f"{prefix}{line}" for line in str(error).splitlines()]
    except UpstreamError:
        pass


def _find_missing_files(graph: Graph, stage: str, paths: list[Path]) -> dict[str, frozenset[Path]]:
    """A stage that has run with today's params needs no local files, unless they were a removed run's output."""
    missing = frozenset(path for path in paths if graph.is_missing(path) and not graph.lock.find_writer(path))
    return {stage: missing} if missing and graph.lock.has_same_params(stage, graph.params) else {}


def _validate_run(graph: Graph, run: Run) -> dict[str, frozenset[Path]]:
    paths = [*list_paths(run.config, Input), *list_paths(run.config, LocalWeights)]
    if missing := _find_missing_files(graph, run.stage, paths):
        graph.describe_inputs(run, skipped=missing[run.stage])
        return missing
    inputs = graph.describe_inputs(run)
    if isinstance(run.config, RunConfig):
        run.config.validate_inputs(inputs)
    if run.spec and run.spec.evaluator:
        run.config.validate_evaluation(inputs)
    return {}


def validate_params(params: dict[str, Any]) -> ValidatedProject:
    """Raise one `UserError` that lists every error in `params`."""
    sections, graph, runs = get_sections(), Graph(params), []
    known = [*sections, "evaluate", "runtime"]
    errors = [f"{key}: unknown section. {suggest_name(str(key), known)}" for key in params if key not in known]
    for section in sections.values():
        with _collect_errors(errors):
            for name, values in get_runs(params, section.name).items():
                graph.writers[section.directory / name] = None
                with _collect_errors(errors):
                    runs.append(run := section.parse_run(name, values))
                    graph.writers[run.output] = run
    missing_files: dict[str, frozenset[Path]] = {}
    for run in runs:
        with _collect_errors(errors, f"{run}: "):
            missing_files |= _validate_run(graph, run)
    with _collect_errors(errors):
        read_runtime_config()
    with _collect_errors(errors):
        evaluate = validate_config(EvaluateConfig, params.get("evaluate"), "evaluate")
    if errors:
        raise UserError("\n  ".join(["params.yaml is invalid:", *errors]))
    project = ValidatedProject(runs, evaluate, missing_files)
    for run in project.list_evaluated_runs():
        stage = f"evaluate_{run.section.name}@{run.name}"
        missing_files |= _find_missing_files(graph, stage, list_paths(evaluate, LocalWeights))
    return project
