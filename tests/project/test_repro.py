"""What runs, what does not run again, and what is never deleted."""

import json
import shutil
import subprocess

import pytest
from dvc.repo import Repo

from ganline.config.params import read_params
from ganline.io.files import TEMP_PREFIX
from ganline.nn.pretrained.weights import resolve_weights_file
from ganline.project.check import check_project
from tests.helpers import ROOT
from tests.project.dvc_helpers import ENVIRONMENT, dvc, edit_params, list_run_stages, read_files

STYLE, CARTOON, STAR = "stylegan2@faces", "cartoongan@film", "stargan@ms"
# The stages that each change makes stale by itself. Later ones follow only if an output changes.
BY_SETTING = {
    "runtime.workers": set(),
    "fetch.faces.count": {"fetch@faces"},
    "datasets.film.crops": {"crop@film", "report"},
    "edges.film.kernel": {"smooth_edges@film"},
    "stylegan2.faces.seed": {f"train_{STYLE}", "report"},
    "cartoongan.film.content_weight": {f"train_{CARTOON}", "report"},
    "stargan.ms.kimg": {f"train_{STAR}", "report"},
    "pairs.faces.count": {"sample_pairs@faces"},
    "encoder.faces.seed": {"train_encoder@faces", "report"},
    "project.faces.steps": {"project@faces", "report"},
    "evaluate.samples": {f"evaluate_{run}" for run in (STYLE, CARTOON, STAR)},
}


def list_stale_stages(project, check=False):
    with Repo(str(project)) as repo, pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        if check:
            check_project()
        return repo.status().keys() - {"check"}


def test_every_stage_runs_and_data_comes_before_training(first_run):
    stages = [name.split("@")[0] for name in first_run[1]]
    assert set(stages) == {name for name in read_params(ROOT / "dvc.yaml")["stages"] if "baselines" not in name}
    assert (stages[0], stages[-1]) == ("check", "report")
    assert "crop" not in stages[min(stages.index(stage) for stage in stages if stage.startswith("train")) :]


def test_a_second_run_only_checks(project):
    assert list_run_stages(dvc(project, "repro")) == ["check"]


def test_a_setting_makes_exactly_its_own_stages_stale(copy):
    actual, original = {}, (copy / "params.yaml").read_bytes()
    for path in BY_SETTING:
        change = 7
        for key in reversed(path.split(".")):
            change = {key: change}
        edit_params(copy, change)
        actual[path] = list_stale_stages(copy)
        (copy / "params.yaml").write_bytes(original)
    assert actual == BY_SETTING


def test_comments_and_messages_rerun_nothing_and_an_edited_loss_retrains(copy):
    for path in (copy / "pipeline").rglob("*.py"):
        if "report" not in path.parts:
            path.write_text(path.read_text().replace("Change that", "Please alter that") + "# A comment.\n")
    assert list_run_stages(dvc(copy, "repro")) == ["check"]
    trainer = copy / "pipeline/ganline/models/stargan/cycle_trainer.py"
    trainer.write_text(trainer.read_text().replace("+ 1e-5", "+ 1e-4"))
    dvc(copy, "repro", "check")
    assert list_stale_stages(copy) == {f"train_{STAR}"}


def test_a_changed_photo_makes_only_its_readers_stale(copy):
    next((copy / "../private").rglob("*.jpg")).unlink()
    assert list_stale_stages(copy) == {"crop@photos", "project@faces"}


def test_an_image_below_a_symbolic_link_makes_its_readers_stale(copy, tmp_path):
    (tmp_path / "linked").mkdir()
    (tmp_path / "private/link").symlink_to(tmp_path / "linked")
    assert list_stale_stages(copy, check=True) == set()
    shutil.copy(next((tmp_path / "private").rglob("*.jpg")), tmp_path / "linked")
    assert list_stale_stages(copy, check=True) == {"crop@photos", "project@faces"}


def test_new_content_in_a_local_weights_file_changes_the_fingerprint(copy):
    weights = shutil.copyfile(resolve_weights_file("resnet18"), copy / "resnet.safetensors")
    edit_params(
        copy, {"encoder": {"faces": {"weights": weights.name}}, "stargan": {"ms": {"score_weights": weights.name}}}
    )
    list_stale_stages(copy, check=True)
    before = read_files(copy / ".fingerprints")
    weights.write_bytes(weights.read_bytes()[:-4] + b"\1\0\0\0")
    list_stale_stages(copy, check=True)
    changed = {str(path) for path, content in read_files(copy / ".fingerprints").items() if content != before[path]}
    assert changed == {"train_encoder/faces", "train_stargan/ms"}


def test_an_error_stops_a_targeted_repro_and_deletes_nothing(copy):
    edit_params(copy, {"datasets": {"faces": {"size": 24}}})
    result = dvc(copy, "repro", "crop@faces", succeeds=False)
    assert list_run_stages(result) == ["check"]
    assert "StyleGAN2 needs a power of two" in result.stderr
    assert "Traceback" not in result.stderr
    assert (copy / "data/sets/faces/_set.json").exists()


@pytest.mark.parametrize("name", ["data/raw/photos/mine.jpg", "results/report/index.html"])
def test_a_file_that_no_stage_wrote_is_never_deleted(copy, name):
    (copy / name).unlink(missing_ok=True)
    (copy / name).write_bytes(b"the user's work")
    assert name in dvc(copy, "repro", "--force", "fetch@photos", "report", succeeds=False).stderr
    assert (copy / name).read_bytes() == b"the user's work"


def test_a_users_file_survives_in_a_new_project(copy):
    (copy / "dvc.lock").unlink()
    shutil.rmtree(copy / "data/raw/photos")
    (copy / "data/raw/photos").mkdir()
    (copy / "data/raw/photos/mine.jpg").write_bytes(b"the user's work")
    edit_params(copy, {"datasets": {"photos": {"path": "data/raw/photos"}}})
    assert "data/raw/photos/mine.jpg" in dvc(copy, "repro", "crop@photos", succeeds=False).stderr
    assert (copy / "data/raw/photos/mine.jpg").exists()


def test_check_removes_what_a_killed_process_left(copy):
    code = "import os, pathlib, ganline.io.files as f\n"
    code += "with f.create_directory_atomically(pathlib.Path('data/sets/x')): os.kill(os.getpid(), 9)"
    subprocess.run(["python", "-c", code], cwd=copy, env=ENVIRONMENT)
    assert list(copy.glob(f"data/sets/{TEMP_PREFIX}*"))
    list_stale_stages(copy, check=True)
    assert not list(copy.glob(f"data/sets/{TEMP_PREFIX}*"))


@pytest.mark.parametrize("flags", [[], ["--single-item", "--force"]])
def test_a_runs_name_never_reaches_the_shell(copy, flags):
    edit_params(copy, {"datasets": {"a;touch x": {"path": "data/raw/faces", "size": 16}}})
    assert "rename this run" in dvc(copy, "repro", *flags, "crop@a;touch x", succeeds=False).stderr
    assert not (copy / "x").exists()


def test_dvc_shows_the_metrics_and_the_curves(project):
    shown = json.loads(dvc(project, "metrics", "show", "--json").stdout)[""]["data"]
    assert shown["results/headlines/stargan/ms.json"]["data"].keys() >= {"kid", "accuracy"}
    assert len(json.loads(dvc(project, "plots", "show", "--json").stdout)["data"]) == 4
