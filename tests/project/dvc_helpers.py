"""Editing a project and running DVC in it, as a user does."""

import os
import re
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from ganline.config.params import read_params

ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
ENVIRONMENT |= {f"GIT_{who}_{key}": "test@example.org" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


def merge_params(old, new):
    if not (old and new and isinstance(new, dict)):
        return new
    return old | {key: merge_params(old.get(key), value) for key, value in new.items()}


def edit_params(project, changes):
    YAML().dump(merge_params(read_params(project / "params.yaml"), changes), project / "params.yaml")


def dvc(project, *arguments, succeeds=True):
    result = subprocess.run(["dvc", *arguments], cwd=project, env=ENVIRONMENT, capture_output=True, text=True)
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result


def list_run_stages(result):
    return re.findall(r"Running stage '(.*)'", result.stdout)


def commit_all(project):
    for words in (["add", "--all"], ["commit", "--quiet", "--message", "Results"]):
        subprocess.run(["git", *words], cwd=project, env=ENVIRONMENT, check=True)


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}
