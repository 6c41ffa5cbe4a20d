"""The state of a project's training runs, which another process may be writing. Imports no framework."""

import csv
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ganline.config.runtime import resolve_runtime_config
from ganline.io.arrays import PathLike, coerce_integer, coerce_path
from ganline.models.registry import Capability, list_model_specs
from ganline.project import checkpoints
from ganline.training.checkpoint_store import CheckpointStore, list_stores
from ganline.training.run import get_project_run_paths


@dataclass(frozen=True)
class RunStatus:
    name: str  # KIND.NAME
    state: Literal["running", "stopped", "finished"]
    kimg: float | None
    total_kimg: float | None
    seconds_left: float | None  # None unless the run is training
    history: list[dict[str, float]] = field(repr=False)
    preview: Path | None  # a PNG file of the latest samples
    checkpoints: list[checkpoints.CheckpointEntry] = field(repr=False)
    capabilities: tuple[Capability, ...]


def _read_history(path: Path) -> list[dict[str, float]]:
    with path.open(newline="") as file:
        return [{name: float(text) for name, text in row.items() if text} for row in csv.DictReader(file)]


def _read_run_status(section: str, name: str, checkpoint_root: Path) -> RunStatus | None:
    paths, run = get_project_run_paths(section, name, checkpoint_root), f"{section}.{name}"
    # A run writes its status before its first checkpoint, so `list_stores` may not have its key yet.
    status_paths = sorted(paths.checkpoints.glob("*/status.json"), key=lambda path: path.stat().st_mtime)
    locked_paths = [path for path in status_paths if CheckpointStore(path.parent).is_locked()]
    entries = checkpoints.list_checkpoints(run) if list_stores(paths.checkpoints) else []
    history_path = paths.history / "history.csv"
    has_results = history_path.is_file() and (
        not status_paths or history_path.stat().st_mtime >= status_paths[-1].stat().st_mtime
    )
    state: Literal["running", "stopped", "finished"]
    if has_results and not locked_paths:
        history, preview, state = _read_history(history_path), paths.history / "progress.png", "finished"
        kimg = history[-1]["kimg"] if history else None
        status = {"kimg": kimg, "total_kimg": kimg}
    elif status_paths:
        path = (locked_paths or status_paths)[-1]
        status, preview = json.loads(path.read_bytes()), path.with_name("preview.png")
        history, state = status["history"], "running" if locked_paths else "stopped"
    elif entries:
        status, history, preview, state = {}, [], None, "stopped"
    else:
        return None
    specs = [spec for spec in list_model_specs() if spec.section == section]
    shared = [item for item in specs[0].capabilities if all(item in s.capabilities for s in specs)] if specs else []
    return RunStatus(
        run,
        state,
        status.get("kimg"),
        status.get("total_kimg"),
        status.get("seconds_left") if locked_paths else None,
        history,
        preview if preview and preview.is_file() else None,
        entries,
        tuple(shared),
    )


def list_runs() -> list[RunStatus]:
    """Every run of the project in the working directory that has a checkpoint, a status or a history."""
    root = resolve_runtime_config().checkpoints
    directories = [*root.glob("*/*/"), *Path("results/history").glob("*/[!.]*/")]
    names = sorted({(directory.parent.name, directory.name) for directory in directories})
    return [status for section, name in names if (status := _read_run_status(section, name, root))]


def export_checkpoint(run: str, output_directory: PathLike, key: str | None = None, step: int | None = None) -> int:
    """Write a checkpoint as a model, also while its run trains. Returns the checkpoint's step.

    Args:
        run: KIND.NAME, or the checkpoint directory of a `train_model` call.
        output_directory: The model directory to create.
        key: The checkpoint's key, or a prefix of it. Default: the most recent.
        step: Default: the last.
    """
    step = None if step is None else coerce_integer(step, "step")
    return checkpoints.export_checkpoint(str(run), coerce_path(output_directory, "output_directory"), key, step)
