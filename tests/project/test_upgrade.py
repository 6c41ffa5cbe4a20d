"""A project that release 0.1.0 made and ran, brought to this release."""

import contextlib
import io
import shutil
import subprocess
import sys
import tarfile

import pytest

from ganline.config.errors import UserError
from ganline.config.params import read_params
from ganline.project.init import create_project
from ganline.project.upgrade import upgrade_project
from tests.helpers import ROOT
from tests.project.dvc_helpers import ENVIRONMENT, dvc, edit_params, list_run_stages, read_files

FIRST_RELEASE = "295780e"
PARAMS = """# A comment that must stay.
fetch: {faces: {source: sample, name: faces, count: 8}}
datasets:
  faces: {path: data/raw/faces, size: 16}
  other: {path: data/raw/faces, size: 16}
stylegan2:
  faces: {dataset: data/sets/faces, init_from: data/none, kimg: 0, channel_base: 32, score_samples: 0}
edges: {faces: {dataset: data/sets/faces}}
cartoongan:
  faces: {photos: data/sets/faces, cartoons: data/sets/faces, smoothed: data/edges/faces, init_kimg: 0, kimg: 0,
          width: 2, blocks: 1, vgg_layer: conv1_1, score_samples: 0}
evaluate: {network: inception-torchvision, samples: 2, path_length: false}
""" + "".join(f"{name}: {{}}\n" for name in ("stargan", "pairs", "encoder", "project"))


@pytest.fixture(scope="module")
def released_project(tmp_path_factory):
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    release = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(release)
    code = "from pipeline.cli.main import main; main(['init', 'project'])"
    subprocess.run([sys.executable, "-c", code], cwd=release, env=ENVIRONMENT, check=True)
    (release / "project/params.yaml").write_text(PARAMS)
    dvc(release / "project", "repro", "train_stylegan2", "train_cartoongan", "crop")
    return release / "project"


@pytest.fixture
def old(released_project, tmp_path):
    with contextlib.chdir(shutil.copytree(released_project, tmp_path / "project")):
        yield tmp_path / "project"


def test_an_upgrade_keeps_current_results_and_reruns_stale_ones(old):
    (old / "params.yaml").write_text(PARAMS.replace("other: {", "other: {holdout: 0.5, "))
    (old / "README.md").write_text("The user's own.")
    (old / ".gitignore").write_text((old / ".gitignore").read_text() + "/private/\n")
    models = read_files(old / "models")
    upgrade_project()
    assert list_run_stages(dvc(old, "repro", "train_stylegan2", "train_cartoongan", "crop")) == ["check", "crop@other"]
    assert read_files(old / "models") == models
    assert read_params()["stylegan2"]["faces"]["recipe"] == "long"
    assert (old / "params.yaml").read_text().startswith("# A comment that must stay.")
    assert (old / "README.md").read_text() == "The user's own."
    assert (old / ".gitignore").read_text().endswith("/private/\n")
    assert [path.name for path in (old / "pipeline").iterdir()] == ["ganline"]

    edit_params(old, {"stylegan2": {"new": {"dataset": "data/sets/faces", "init_from": "data/none"}}})
    before = read_files(old)
    upgrade_project()
    assert read_files(old) == before


def test_an_upgrade_overwrites_no_local_edit(old):
    (old / "pipeline/training/losses.py").write_text("# The user's own loss.")
    before = read_files(old)
    with pytest.raises(UserError, match=r"local edits(.|\n)*pipeline/training/losses.py"):
        upgrade_project()
    assert read_files(old) == before


def test_an_old_lock_file_stops_a_repro_before_it_retrains(released_project, tmp_path):
    create_project(tmp_path / "new")
    shutil.copy(released_project / "dvc.lock", tmp_path / "new")
    assert "Run `ganline upgrade`" in dvc(tmp_path / "new", "repro", succeeds=False).stderr
