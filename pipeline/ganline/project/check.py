"""The `check` stage, which DVC runs before every other."""

from pathlib import Path

from ganline.config.errors import UserError
from ganline.config.fields import Input
from ganline.config.params import read_params
from ganline.io.files import remove_stale_temp_directories
from ganline.nn.pretrained.weights import verify_weights
from ganline.project.fingerprints import write_fingerprints
from ganline.project.lock_file import LockFile
from ganline.project.output_guard import require_allow_missing, require_no_foreign_files
from ganline.project.repository import open_repository
from ganline.project.validation import list_paths, validate_params


def check_project() -> list[Path]:
    """Validate the project in the working directory, download its pretrained networks, and write its fingerprints.

    Returns:
        The inputs that this machine lacks and does not need, for which `dvc repro` needs --allow-missing.
    """
    if LockFile().has_code_dependencies():
        raise UserError("dvc.lock is from an earlier release, so every stage would run again. Run `ganline upgrade`.")
    project = validate_params(read_params())
    missing_inputs = sorted(
        {
            path
            for run in project.runs
            for path in list_paths(run.config, Input)
            if path in project.missing_files.get(run.stage, ())
        }
    )
    require_allow_missing(missing_inputs)
    with open_repository() as repository:
        outputs = [Path(output.def_path) for output in repository.index.outs]
        for directory in {Path(), *outputs, *(output.parent for output in outputs)}:
            if directory.is_dir():
                remove_stale_temp_directories(directory)
        require_no_foreign_files(repository)
        for ref in sorted(project.list_pretrained_weights(), key=str):
            verify_weights(ref.name, ref.path)
        write_fingerprints(repository, project)
    return missing_inputs
