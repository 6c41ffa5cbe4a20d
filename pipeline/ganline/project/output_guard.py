"""DVC deletes a stage's outputs before it runs the stage. These checks refuse a deletion that loses work."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ganline.config.errors import UserError
from ganline.config.runtime import get_project_root
from ganline.io.files import TEMP_PREFIX
from ganline.project.repository import hash_file

SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
LISTED_FILES = 10


def _list_files(path: Path) -> Iterator[Path]:
    """A symbolic link to a directory counts as one file."""
    if path.name in SYSTEM_FILES or path.name.startswith(TEMP_PREFIX):
        return
    if path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            yield from _list_files(child)
    elif os.path.lexists(path):
        yield path


def _list_foreign_files(repository: Any, output: Any) -> Iterator[Path]:
    """The files in a stage's output that are neither what the stage last wrote, nor in DVC's cache."""
    root = Path(output.def_path)
    uncached = [
        path for path in _list_files(root) if not (path.is_file() and output.cache.exists(hash_file(repository, path)))
    ]
    is_unchanged = uncached and output.hash_info and not output.workspace_status()
    for path in uncached:
        if not (is_unchanged and path.is_file()) or repository.dvcignore.is_ignored_file(str(path.absolute())):
            yield path


def require_no_foreign_files(repository: Any) -> None:
    found = [
        f"{path} (in the output of {stage.addressing})"
        for stage in repository.index.stages
        for output in stage.outs
        if stage.cmd and not output.persist
        for path in _list_foreign_files(repository, output)
    ]
    if found:
        lines = found[:LISTED_FILES] + [f"and {len(found) - LISTED_FILES} more"] * (len(found) > LISTED_FILES)
        raise UserError(
            "\n  ".join(["DVC would delete these files, which no stage wrote and its cache does not hold:", *lines])
            + "\nMove them elsewhere, or remove the run that writes there. To use your own images, name their "
            "directory as `path` under `datasets`. If you ran a stage by hand, record it with `dvc commit STAGE`."
        )


def _find_dvc_arguments() -> list[str] | None:
    """The command line of the DVC process that runs this stage, if one does."""
    import psutil

    if "DVC_STAGE" in os.environ:
        for parent in psutil.Process().parents()[:3]:
            if {"repro", "run"} & set(arguments := parent.cmdline()):
                return arguments
    return None


def require_allow_missing(missing_inputs: list[Path]) -> None:
    """Without --allow-missing, DVC takes an absent input for a change: it deletes the output, and then fails."""
    is_temporary_copy = get_project_root().resolve() != Path.cwd()
    arguments = _find_dvc_arguments() if missing_inputs and not is_temporary_copy else None
    if arguments and not any(argument.startswith("--allow-m") for argument in arguments):
        raise UserError(
            f"This machine does not have {', '.join(map(str, missing_inputs))}, and DVC would delete the results "
            "made from there. Run `make repro`, or add --allow-missing to this command."
        )
