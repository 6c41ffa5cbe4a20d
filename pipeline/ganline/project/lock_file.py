"""What dvc.lock records about earlier runs of the stages."""

from pathlib import Path
from typing import Any

from ganline.config.params import PARAMS_PATH, read_params

LOCK_PATH = Path("dvc.lock")


class LockFile:
    def __init__(self) -> None:
        self.stages: dict[str, Any] = read_params(LOCK_PATH).get("stages", {}) if LOCK_PATH.is_file() else {}

    def has_code_dependencies(self) -> bool:
        """Whether release 0.1.0 wrote it. That listed code where there are fingerprints now."""
        return any(dep["path"].startswith("stages/") for stage in self.stages.values() for dep in stage.get("deps", ()))

    def has_same_params(self, stage: str, params: dict[str, Any]) -> bool:
        """Whether `stage` has run, and last ran with the values that `params` has now."""
        if stage not in self.stages:
            return False
        for key, locked in self.stages[stage].get("params", {}).get(str(PARAMS_PATH), {}).items():
            section, _, name = key.partition(".")
            if locked != ((params.get(section) or {}).get(name) if name else params.get(section)):
                return False
        return True

    def find_writer(self, path: Path) -> tuple[str, Path] | None:
        """The stage that last wrote `path` or a directory above it, and that output."""
        outputs = {Path(out["path"]): name for name, stage in self.stages.items() for out in stage.get("outs", ())}
        return next(((outputs[parent], parent) for parent in (path, *path.parents) if parent in outputs), None)
