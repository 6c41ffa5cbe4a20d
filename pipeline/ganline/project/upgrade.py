"""Bringing a project to the installed release, without retraining. An interrupted upgrade can be repeated."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ganline.config.errors import UserError
from ganline.config.fields import NONE_PATH
from ganline.config.params import PARAMS_PATH, read_params
from ganline.io.files import write_file_atomically, write_json
from ganline.project.fingerprints import SAMPLE_DIRECTORY, get_fingerprint_path, write_fingerprints
from ganline.project.lock_file import LOCK_PATH, LockFile
from ganline.project.repository import hash_file, open_repository
from ganline.project.sections import get_sections
from ganline.project.template import MANIFEST_PATH, get_template_directory, hash_content, read_template_files
from ganline.project.validation import ValidatedProject, validate_params

logger = logging.getLogger(__name__)
FIRST_MANIFEST = Path(__file__).with_name("manifest-0.1.0.json")  # that release wrote none into its projects
USER_FILES = ("README.md", "LICENSE", ".dvc/config")  # a local edit is kept
IGNORE_FILES = (".gitignore", ".dvcignore", ".dvc/.gitignore")  # a local edit is merged


def _plan_file_changes(files: dict[str, bytes]) -> dict[str, bytes | None]:
    """The new content of each file that must change, or None to delete it."""
    manifest = json.loads((MANIFEST_PATH if MANIFEST_PATH.is_file() else FIRST_MANIFEST).read_bytes())
    changes: dict[str, bytes | None] = {}
    conflicts = []
    for name in sorted(manifest.keys() | files.keys()):
        current, new = Path(name).read_bytes() if Path(name).is_file() else None, files.get(name)
        if current == new or ".." in Path(name).parts or Path(name).is_absolute():
            continue
        is_changed_by_release = new is None or hash_content(new) != manifest.get(name)
        if current is None or hash_content(current) == manifest.get(name):
            changes[name] = new
        elif name in IGNORE_FILES and new and is_changed_by_release:
            changes[name] = b"".join(line + b"\n" for line in dict.fromkeys([*new.splitlines(), *current.splitlines()]))
        elif name not in USER_FILES and (is_changed_by_release or name.endswith(".py")):
            conflicts.append(name)
    if conflicts:
        raise UserError(
            "\n  ".join(["These files have local edits, which the upgrade would overwrite:", *conflicts])
            + "\nNothing was changed. Save your edits and delete or restore these files, upgrade, and apply them again."
        )
    return changes


def _apply_file_changes(changes: dict[str, bytes | None]) -> None:
    for name, content in changes.items():
        path = Path(name)
        if content is not None:
            with write_file_atomically(path, durable=False) as temp_path:
                temp_path.write_bytes(content)
            continue
        path.unlink()
        for directory in path.parents[:-1]:
            shutil.rmtree(directory / "__pycache__", ignore_errors=True)
            if not any(directory.iterdir()):
                directory.rmdir()


def _pin_first_defaults(section_name: str, values: Any) -> None:
    """Write out the values that release 0.1.0 gave to settings whose defaults have changed since."""
    section = get_sections().get(section_name)
    if section and len(section.specs) == 1 and isinstance(values, dict):
        for key, value in section.specs[0].config_class.first_release_defaults.items():
            if key not in values:
                values[key] = value


def _update_params(pin_defaults: bool) -> None:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    params = yaml.load(PARAMS_PATH)
    for name in get_sections():
        if name not in params:
            params[name] = {}
        for values in params[name].values() if pin_defaults and isinstance(params[name], dict) else ():
            _pin_first_defaults(name, values)
    if params != read_params():
        with write_file_atomically(PARAMS_PATH) as temp_path:
            yaml.dump(params, temp_path)


def _read_tracked_files(stage: str) -> dict[str, str] | None:
    """The local files in a stage's fingerprint, apart from the sample's, which belong to the release."""
    path = get_fingerprint_path(stage)
    if not path.is_file():
        return None
    return {
        name: digest
        for name, digest in json.loads(path.read_bytes())["files"].items()
        if Path(name) != SAMPLE_DIRECTORY
    }


def _describe_placeholders(repository: Any) -> dict[str, list[dict[str, Any]]]:
    """By stage, the lock file's entry for its dependency on `data/none`."""
    entries = {}
    for stage in repository.index.stages:
        for dependency in stage.deps:
            if Path(dependency.def_path) == NONE_PATH:
                dependency.save()
                entries[stage.addressing] = [dict(dependency.dumpd())]
    return entries


def _update_lock_file(project: ValidatedProject) -> list[str]:
    """Record that each run's output belongs to the new code, unless its fingerprint was out of date already.

    Inputs and params keep their recorded values, so DVC still reruns what was stale for another reason.
    Evaluations and the report are left to run again.
    """
    lock, kept = LockFile(), []
    stages = [run.stage for run in project.runs if run.stage in lock.stages]
    with open_repository() as repository:

        def describe_fingerprint(stage: str) -> dict[str, Any]:
            path = get_fingerprint_path(stage)
            return {
                "path": path.as_posix(),
                "hash": "md5",
                "md5": hash_file(repository, path),
                "size": path.stat().st_size,
            }

        current_files = {
            stage: files
            for stage in stages
            if (files := _read_tracked_files(stage)) is not None
            and describe_fingerprint(stage) in lock.stages[stage]["deps"]
        }
        write_fingerprints(repository, project)
        placeholders = _describe_placeholders(repository)
        for name, record in lock.stages.items():
            dependencies = record.setdefault("deps", [])
            if is_first_release := any(dep["path"].startswith("stages/") for dep in dependencies):
                obsolete = ("pipeline/", "stages/", *[str(SAMPLE_DIRECTORY)] * name.startswith("fetch@"))
                record["deps"] = [dep for dep in dependencies if not dep["path"].startswith(obsolete)]
            for key, values in record.get("params", {}).get(str(PARAMS_PATH), {}).items() if is_first_release else ():
                _pin_first_defaults(key.partition(".")[0] if "." in key else "", values)
            if name in stages and (is_first_release or current_files.get(name) == _read_tracked_files(name)):
                fingerprint = describe_fingerprint(name)
                record["cmd"] = f"python -m stages.{name.partition('@')[0]}"
                record["deps"] = [fingerprint, *(dep for dep in record["deps"] if dep["path"] != fingerprint["path"])]
                # A key that the upgrade added names `data/none`, which is then a new dependency.
                paths = {dep["path"] for dep in record["deps"]}
                record["deps"] += [dep for dep in placeholders.get(name, ()) if dep["path"] not in paths]
                kept.append(name)
    with write_file_atomically(LOCK_PATH) as temp_path:
        YAML().dump({"schema": "2.0", "stages": lock.stages}, temp_path)
    return kept


def upgrade_project() -> None:
    """Upgrade the project in the working directory."""
    read_params()
    if not Path("stages/check.py").is_file():
        raise UserError(f"{Path.cwd()} is not a ganline project. Run this in one that `ganline init` made.")
    # In a clone of ganline's own repository, git has replaced the files.
    is_template = get_template_directory() == Path.cwd()
    files = {} if is_template else read_template_files()
    changes = {} if is_template else _plan_file_changes(files)
    is_first_release = LockFile().has_code_dependencies() or not (is_template or MANIFEST_PATH.is_file())
    if not (changes or is_first_release):
        logger.info("The project already has the code of this `ganline`. To upgrade, run a newer one here.")
        return
    _apply_file_changes(changes)
    _update_params(pin_defaults=is_first_release)
    if LOCK_PATH.is_file():
        try:
            project = validate_params(read_params())
        except UserError as error:
            raise UserError(f"{error}\nCorrect that, and run `ganline upgrade` again to finish.") from None
        logger.info(
            "Kept the results of %d stages. Evaluations and the report will run again.", len(_update_lock_file(project))
        )
    if files:
        write_json(MANIFEST_PATH, {name: hash_content(content) for name, content in files.items()})
    logger.info(
        "Upgraded. Run `make install`, then `make repro`. To resume or extend a training from its old "
        "checkpoints, first run `ganline checkpoints adopt KIND.NAME`."
    )
