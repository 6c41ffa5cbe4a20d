"""Where one training run keeps its files."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunPaths:
    model: Path
    history: Path  # the directory of history.csv and progress.png
    checkpoints: Path  # has one subdirectory for each key
    adopt_command: str = ""  # how the user can resume from checkpoints with another key


def get_project_run_paths(section: str, name: str, checkpoints: Path) -> RunPaths:
    return RunPaths(
        Path("models", section, name),
        Path("results/history", section, name),
        checkpoints / section / name,
        f"`ganline checkpoints adopt {section}.{name}`",
    )
