"""One tiny but real `dvc repro`, in a project that `ganline init` made."""

import os
import shutil

import pytest

from ganline.project.init import create_project
from tests.helpers import ROOT
from tests.project.dvc_helpers import ENVIRONMENT, commit_all, dvc, edit_params, list_run_stages

TINY = {
    "fetch": {"faces": {"count": 24}, "expressions": {"count": 6}},
    "datasets": {
        "faces": {"size": 16, "holdout": 0.3},
        "expressions": {"size": 16},
        "photos": {"path": "../private", "size": 32, "crops": 1},
        "film": {"size": 32, "crops": 1},
    },
    "stylegan2": {"faces": {"kimg": 0.26, "channel_base": 128, "w_dim": 8, "score_samples": 8}},
    "cartoongan": {"film": {"init_kimg": 0.01, "kimg": 0.01, "width": 2, "blocks": 1}},
    "stargan": {"ms": {"kimg": 0.03, "batch": 8, "width": 4, "blocks": 1, "score_samples": 8}},
    "pairs": {"faces": {"count": 16}},
    "encoder": {"faces": {"input_size": 32, "batch": 4, "w_kimg": 0.004, "w_plus_kimg": 0.008}},
    "project": {"faces": {"steps": 2, "limit": 2, "images": "../private", "split": None}},
    "evaluate": {"samples": 4, "classifier_kimg": 0.1},
}


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """The project, and the stages that ran. Its photos are the user's own, from outside it."""
    project = tmp_path_factory.mktemp("project") / "with a space"
    create_project(project)
    shutil.copytree(ROOT / "data/sample/photos", project.parent / "private")
    ENVIRONMENT["GANLINE_CACHE"] = str(project.parent / "cache")
    ENVIRONMENT["DVC_SITE_CACHE_DIR"] = str(project.parent / "site")
    edit_params(project, TINY)
    stages = list_run_stages(dvc(project, "repro"))
    commit_all(project)
    return project, stages


@pytest.fixture(scope="session")
def project(first_run):
    return first_run[0]


def link_or_copy(source, destination):
    """DVC never modifies a file of its cache."""
    (os.link if "/.dvc/cache/files/" in source else shutil.copy2)(source, destination)


@pytest.fixture
def copy(project, tmp_path):
    shutil.copytree(project.parent / "private", tmp_path / "private")
    ignore = shutil.ignore_patterns(".checkpoints", "tmp")
    yield shutil.copytree(project, tmp_path / "copy", ignore=ignore, copy_function=link_or_copy)
    shutil.rmtree(tmp_path / "copy")
