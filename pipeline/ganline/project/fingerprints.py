"""One file for each stage, with what decides the stage's output and DVC cannot see.

That is the numerical code, the content of local weights files, and the files below symbolic links.
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ganline.config.fields import Input, LocalWeights
from ganline.io.code import compute_code_digest, compute_source_digest, find_source_files
from ganline.io.files import write_file_atomically
from ganline.project.repository import hash_file
from ganline.project.sections import Run
from ganline.project.validation import ValidatedProject, list_paths

FINGERPRINTS_DIRECTORY = Path(".fingerprints")
SAMPLE_DIRECTORY = Path("data/sample")


def get_fingerprint_path(stage: str) -> Path:
    return FINGERPRINTS_DIRECTORY / stage.replace("@", "/")


def list_stage_modules(project: ValidatedProject) -> dict[str, list[str]]:
    """By stage, the modules from which all its numerical code is imported."""
    modules = {}
    for run in project.runs:
        if run.spec:
            modules[run.stage] = [run.spec.trainer.partition(":")[0], "ganline.training.loop"]
            if run.spec.evaluator:
                modules[f"evaluate_{run.section.name}@{run.name}"] = [run.spec.evaluator.partition(":")[0]]
        else:
            modules[run.stage] = [] if _is_remote_fetch(run) else [run.section.builder.partition(":")[0]]
    return modules


def _is_remote_fetch(run: Run) -> bool:
    """A search or a download may be unrepeatable, so no edit of the code repeats it."""
    return run.section.name == "fetch" and run.config.source != "sample"


def _list_linked_files(directory: Path, is_linked: bool = False, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The files below a symbolic link to a directory. Cropping follows such links, and DVC does not."""
    if (target := directory.resolve()) in ancestors:
        return
    for path in sorted(directory.iterdir()):
        if not path.name.startswith("."):
            if path.is_dir():
                yield from _list_linked_files(path, is_linked or path.is_symlink(), (*ancestors, target))
            elif is_linked and path.is_file():
                yield path


def _hash_files(repository: Any, paths: list[Path]) -> str:
    entries = [(path.as_posix(), hash_file(repository, path)) for path in paths]
    return hashlib.sha256(json.dumps(entries).encode()).hexdigest()


def _hash_local_files(repository: Any, config: Any) -> dict[str, str]:
    digests = {str(path): hash_file(repository, path) for path in list_paths(config, LocalWeights) if path.is_file()}
    for path in list_paths(config, Input):
        if path.is_dir() and (linked := list(_list_linked_files(path))):
            digests[str(path)] = _hash_files(repository, linked)
    return digests


def compute_fingerprints(repository: Any, project: ValidatedProject) -> dict[str, dict[str, Any]]:
    """By stage: `code`, a digest, and `files`, the hash of each local path that DVC does not track."""
    runs, fingerprints = {run.stage: run for run in project.runs}, {}
    for stage, modules in list_stage_modules(project).items():
        run, script = runs.get(stage), Path("stages", f"{stage.partition('@')[0]}.py")
        files = _hash_local_files(repository, run.config if run else project.evaluate)
        if run and run.section.name == "fetch" and modules:
            paths = sorted(path for path in SAMPLE_DIRECTORY.glob("*/**/[!.]*") if path.is_file())
            files[str(SAMPLE_DIRECTORY)] = _hash_files(repository, paths)
        code = compute_code_digest(*modules) + compute_source_digest(script) if modules else ""
        fingerprints[stage] = {"code": hashlib.sha256(code.encode()).hexdigest(), "files": files}
    # The report's text is its output, so its source is hashed as it is.
    report_directory = find_source_files("ganline.report.page")["ganline.report.page"].parent
    sources = b"".join(path.read_bytes() for path in sorted(report_directory.glob("[!.]*.*")))
    return fingerprints | {"report": {"code": hashlib.sha256(sources).hexdigest(), "files": {}}}


def write_fingerprints(repository: Any, project: ValidatedProject) -> None:
    """A stage whose local files are on another machine cannot run here, so it keeps its fingerprint."""
    fingerprints = compute_fingerprints(repository, project)
    for stage, fingerprint in fingerprints.items():
        path, text = get_fingerprint_path(stage), json.dumps(fingerprint, indent=2) + "\n"
        if not (path.is_file() and (stage in project.missing_files or path.read_text() == text)):
            with write_file_atomically(path, durable=False) as temp_path:
                temp_path.write_text(text)
    current = set(map(get_fingerprint_path, fingerprints))
    for path in FINGERPRINTS_DIRECTORY.glob("*/[!.]*"):
        if path not in current:
            path.unlink()
