"""A run's checkpoints on disk: one directory for each key. Imports no framework."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import filelock

from ganline.config.errors import UserError
from ganline.io.files import remove_stale_temp_directories, write_json
from ganline.training.checkpoints import (
    Checkpoint,
    CorruptCheckpointError,
    ExportedModel,
    read_checkpoint,
    write_checkpoint,
)

logger = logging.getLogger(__name__)
FILE_PATTERN = "[0-9]" * 10 + ".safetensors"
KEPT_COUNT = 2


@dataclass(frozen=True)
class RunIdentity:
    """All that decides a run's weights at a given step. Runs with one identity share their checkpoints."""

    code: str
    settings: dict[str, Any]
    inputs: dict[str, str]  # content hashes

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:16]

    def list_changes(self, earlier: RunIdentity | None) -> list[str]:
        """How this differs from `earlier`, which is None for checkpoints that do not record theirs."""
        if earlier is None:
            return ["the ganline release"]
        changes = [
            f"{name} (was {earlier.settings.get(name)}, is {self.settings.get(name)})"
            for name in sorted(self.settings.keys() | earlier.settings.keys())
            if earlier.settings.get(name) != self.settings.get(name)
        ]
        names = sorted(self.inputs.keys() | earlier.inputs.keys())
        changes += [f"the content of {name}" for name in names if earlier.inputs.get(name) != self.inputs.get(name)]
        return changes + ["the training code"] * (earlier.code != self.code)


class CheckpointStore:
    """The checkpoints of one key."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._prunable: list[Path] = []  # only this run's: the checkpoints of a longer run stay

    def list_paths(self) -> list[Path]:
        """In order of step, permanent snapshots included."""
        paths = [*self.directory.glob(f"snapshots/{FILE_PATTERN}"), *self.directory.glob(FILE_PATTERN)]
        return sorted(paths, key=lambda path: path.name)

    def read_identity(self) -> RunIdentity | None:
        path = self.directory / "identity.json"
        return RunIdentity(**json.loads(path.read_bytes())) if path.is_file() else None

    def is_locked(self) -> bool:
        """Whether a process is training this run now."""
        try:
            with filelock.FileLock(self.directory / "lock", timeout=0):
                return False
        except filelock.Timeout:
            return True

    @contextmanager
    def lock(self, identity: RunIdentity) -> Iterator[None]:
        """A second run with the same key waits here, and then resumes from the first one's last step."""
        self.directory.mkdir(parents=True, exist_ok=True)
        if self.is_locked():
            logger.info("Waiting for the identical run that is using %s", self.directory)
        with filelock.FileLock(self.directory / "lock"):
            for directory in (self.directory, self.directory / "snapshots"):
                remove_stale_temp_directories(directory)
            if self.read_identity() is None:
                with self._explain_write_error():
                    write_json(self.directory / "identity.json", asdict(identity))
            yield

    def load_latest(self, last_step: int | None = None) -> Checkpoint | None:
        """The newest intact checkpoint that is not past `last_step`."""
        paths = [path for path in self.list_paths() if last_step is None or int(path.stem) <= last_step]
        while paths:
            try:
                checkpoint = read_checkpoint(paths[-1])
            except CorruptCheckpointError as error:
                logger.warning("%s, so it is not used.", error)
                paths.pop()
            except FileNotFoundError:  # pruned by a running training, which has written a newer one
                return self.load_latest(last_step) if paths[-1] not in self.list_paths() else None
            else:
                self._prunable = [path for path in paths if path.parent == self.directory][-KEPT_COUNT:]
                return checkpoint
        return None

    @contextmanager
    def _explain_write_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"A checkpoint could not be written to {self.directory}: {error.strerror or error}. Earlier "
                "checkpoints there are kept. Free some space or fix the permissions, and run this again to resume."
            ) from error

    def save(self, checkpoint: Checkpoint, model: ExportedModel, permanent: bool = False) -> None:
        directory = self.directory / "snapshots" if permanent else self.directory
        path = directory / f"{checkpoint.step:010d}.safetensors"
        with self._explain_write_error():
            write_checkpoint(path, checkpoint, model)
        if not permanent:
            self._prunable = sorted({*self._prunable, path})
            while len(self._prunable) > KEPT_COUNT:
                self._prunable.pop(0).unlink(missing_ok=True)


def list_stores(run_directory: Path) -> list[CheckpointStore]:
    """Each key of a run that has a checkpoint, the most recently written first."""
    stores = [store for path in run_directory.glob("*/") if (store := CheckpointStore(path)).list_paths()]
    return sorted(stores, key=lambda store: -max(path.stat().st_mtime for path in store.list_paths()))
