"""The result of each finished image, keyed by everything that determines it, so that a run can resume."""

import hashlib
import zipfile
from pathlib import Path

import numpy as np

from ganline.io.files import write_file_atomically
from ganline.projection.projector import ProjectionResult


class ProjectionCache:
    def __init__(self, directory: Path, run_key: str) -> None:
        self.directory, self.run_key = directory, run_key

    def get_entry_path(self, *inputs: np.ndarray | None) -> Path:
        """Return the path of the result for one image's `inputs`."""
        hashes = [None if array is None else hashlib.sha256(array.tobytes()).hexdigest() for array in inputs]
        key = hashlib.sha256(repr([self.run_key, hashes]).encode()).hexdigest()[:32]
        return self.directory / f"{key}.npz"


def read_entry(path: Path) -> tuple[ProjectionResult, float] | None:
    """Return the result and its duration in seconds, or None if the file is missing or damaged."""
    try:
        with np.load(path) as stored:
            noise = [stored[name] for name in stored.files if name.startswith("arr_")]
            return ProjectionResult(stored["latent"], noise, stored["trajectory"]), float(stored["seconds"])
    except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
        return None


def write_entry(path: Path, result: ProjectionResult, seconds: float) -> None:
    with write_file_atomically(path, durable=False) as temp_path:
        np.savez(temp_path, *result.noise, latent=result.latent, trajectory=result.trajectory, seconds=seconds)
