"""Listing, exporting and adopting the checkpoints of a run."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ganline.backend.startup import start_backend
from ganline.config.errors import UserError
from ganline.config.runtime import resolve_runtime_config
from ganline.io.files import require_unused_path
from ganline.project.sections import read_run
from ganline.training.checkpoint_store import CheckpointStore, list_stores
from ganline.training.checkpoints import Checkpoint, read_checkpoint
from ganline.training.run import get_project_run_paths

if TYPE_CHECKING:
    from ganline.training.loop import TrainingLoop


class CheckpointEntry(NamedTuple):
    run: str
    key: str
    step: int
    written: datetime
    is_snapshot: bool
    changes: list[str]  # of its key, against the run's most recent key


def get_run_directory(run: str) -> Path:
    """`run` is KIND.NAME in a project, or the checkpoint directory of a `ganline train`."""
    if Path(run).is_dir():
        return Path(run)
    section, _, name = run.partition(".")
    return resolve_runtime_config().checkpoints / section / name


def list_checkpoint_runs() -> list[str]:
    """Every run of the project that has a checkpoint, as KIND.NAME."""
    directories = sorted(resolve_runtime_config().checkpoints.glob("*/*/"))
    return [f"{directory.parent.name}.{directory.name}" for directory in directories if list_stores(directory)]


def _list_stores_of_run(run: str) -> list[CheckpointStore]:
    if not (stores := list_stores(get_run_directory(run))):
        raise UserError(f"{run} has no checkpoint. Runs that have: {', '.join(list_checkpoint_runs()) or 'none'}.")
    return stores


def list_checkpoints(run: str) -> list[CheckpointEntry]:
    """The most recently written key comes first, and within a key the highest step."""
    stores, entries = _list_stores_of_run(run), []
    latest = stores[0].read_identity()
    for store in stores:
        changes = latest.list_changes(store.read_identity()) if latest else []
        for path in reversed(store.list_paths()):
            written, is_snapshot = (datetime.fromtimestamp(path.stat().st_mtime), path.parent != store.directory)
            entries.append(CheckpointEntry(run, store.directory.name, int(path.stem), written, is_snapshot, changes))
    return entries


def select_checkpoint(
    stores: list[CheckpointStore], key: str | None = None, step: int | None = None
) -> tuple[CheckpointStore, Checkpoint]:
    """By default, the last step of the first store. `key` may be a prefix."""
    for store in stores:
        if store.directory.name.startswith(key or ""):
            if step is None and (checkpoint := store.load_latest()):
                return store, checkpoint
            if paths := [path for path in store.list_paths() if int(path.stem) == step]:
                return store, read_checkpoint(paths[-1])
    criteria = f" with key {key}" * bool(key) + f" at step {step}" * (step is not None)
    raise UserError(f"There is no such checkpoint{criteria}. `ganline checkpoints list` shows them all.")


def _create_loop(run: str) -> TrainingLoop:
    section, _, name = run.partition(".")
    project_run, runtime = read_run(section, name), resolve_runtime_config()
    if project_run.spec is None:
        raise UserError(f"{run} trains no model.")
    start_backend(runtime)
    from ganline.training.loop import TrainingLoop

    trainer = project_run.spec.create_trainer(project_run.config)
    return TrainingLoop(project_run.spec.kind, trainer, get_project_run_paths(section, name, runtime.checkpoints))


def export_checkpoint(run: str, output_directory: Path, key: str | None = None, step: int | None = None) -> int:
    """Write a checkpoint as a model, also while its run trains. Returns the checkpoint's step."""
    require_unused_path(output_directory)
    store, checkpoint = select_checkpoint(_list_stores_of_run(run), key, step)
    if (model := checkpoint.model) is None:  # format 1 has only flat vectors, whose layout the trainer knows
        loop = _create_loop(run)
        from ganline.training.adoption import require_same_shapes

        require_same_shapes(loop, store, checkpoint)
        model = loop.export_model(checkpoint)
    model.save(output_directory)
    return checkpoint.step


def adopt_into_loop(loop: TrainingLoop, key: str | None = None, step: int | None = None) -> int:
    """Make `loop` resume from a checkpoint that its run wrote under another key. Returns the step."""
    from ganline.training.adoption import adopt_checkpoint

    if not (stores := [s for s in list_stores(loop.paths.checkpoints) if s.directory != loop.store.directory]):
        raise UserError(f"{loop.paths.checkpoints} has no checkpoint from other code or settings to adopt.")
    store, checkpoint = select_checkpoint(stores, key, step)
    adopt_checkpoint(loop, store, checkpoint)
    return checkpoint.step


def adopt_project_checkpoint(run: str, key: str | None = None, step: int | None = None) -> int:
    _list_stores_of_run(run)  # fails before the framework's slow import
    return adopt_into_loop(_create_loop(run), key, step)
