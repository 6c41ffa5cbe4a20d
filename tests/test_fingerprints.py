"""dvc.yaml and the fingerprints, against the code that the stages run."""

import shutil
import subprocess
import sys

import pytest

from ganline.config.fields import Input, find_markers
from ganline.config.params import read_params
from ganline.io import code
from ganline.project.fingerprints import list_stage_modules
from ganline.project.sections import get_sections
from ganline.project.validation import validate_params
from tests.helpers import ROOT

STAGES = {name: stage.get("do", stage) for name, stage in read_params(ROOT / "dvc.yaml")["stages"].items()}
PACKAGE = ROOT / "pipeline/ganline"
STYLE, CARTOON, STAR = "stylegan2@faces", "cartoongan@film", "stargan@ms"
TRAIN, EVALUATE = ({f"{job}_{run}" for run in (STYLE, CARTOON, STAR)} for job in ("train", "evaluate"))
PROJECTION = {"sample_pairs@faces", "train_encoder@faces", "project@faces"}
CROP = {f"crop@{name}" for name in ("faces", "expressions", "photos", "film")}


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "params.yaml", ".")
    return read_params()


def test_dvc_yaml_lists_no_code_and_every_stage_depends_on_its_fingerprint():
    for name, stage in STAGES.items():
        assert not [path for path in stage.get("deps", []) if path.startswith(("pipeline", "stages"))]
        assert name == "check" or stage["deps"][0].startswith(f".fingerprints/{name}")
        assert stage["cmd"] == f"python -m stages.{name}"


def test_every_input_is_a_dependency_of_its_stage():
    for section in get_sections().values():
        for config_class in [spec.config_class for spec in section.specs] or [section.config_class]:
            expected = {f"${{item.{name}}}" for name in find_markers(config_class, Input)}
            assert set(STAGES[section.stage]["deps"][1:]) == expected
            assert STAGES[section.stage]["params"] == [f"{section.name}.${{key}}"]


def test_editing_any_module_changes_exactly_the_digests_that_use_it(params, tmp_path, monkeypatch):
    copy, find_file = shutil.copytree(PACKAGE, tmp_path / "ganline"), code._find_module_file
    monkeypatch.setattr(
        code, "_find_module_file", lambda name: (path := find_file(name)) and copy / path.relative_to(PACKAGE)
    )
    files = {
        stage: code.find_source_files(*modules)
        for stage, modules in list_stage_modules(validate_params(params)).items()
    }
    digests = {stage: code.compute_source_digest(*paths.values()) for stage, paths in files.items()}
    changed = {}
    for path in {path for paths in files.values() for path in paths.values()}:
        original = path.read_bytes()
        path.write_bytes(original + b"EDITED = 1\n")
        stages = {
            stage for stage, paths in files.items() if code.compute_source_digest(*paths.values()) != digests[stage]
        }
        assert stages == {stage for stage, paths in files.items() if path in paths.values()}
        changed[path.relative_to(copy).as_posix()] = stages
        path.write_bytes(original)

    assert changed["models/stylegan2/losses.py"] == {f"train_{STYLE}"}
    assert changed["models/stylegan2/layers.py"] == {f"train_{STYLE}", f"evaluate_{STYLE}"} | PROJECTION
    assert changed["models/stargan/networks.py"] == {f"train_{STAR}", f"evaluate_{STAR}"}
    assert changed["training/loop.py"] == TRAIN | {"train_encoder@faces"}
    assert (
        changed["backend/tensorflow_backend.py"] == changed["backend/jax_backend.py"] == TRAIN | EVALUATE | PROJECTION
    )
    assert changed["projection/projector.py"] == {"project@faces"}
    assert changed["data/cropping/build.py"] == CROP
    # No numerical module is out of every stage's reach.
    numerical = [path for name in ("nn", "faces", "metrics") for path in (copy / name).rglob("[!_]*.py")]
    assert {path.relative_to(copy).as_posix() for path in numerical} - changed.keys() == set()


def test_every_module_that_a_trainer_loads_is_hashed_or_declared_non_numerical():
    roots = ["ganline.models.encoder.trainer", "ganline.training.loop"]
    script = f"import sys, {', '.join(roots)};"
    script += "print(*(n for n, m in list(sys.modules.items()) if '__path__' not in dir(m)))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    modules = {name for name in loaded if name.startswith("ganline.")}
    assert len(modules) > 30
    assert modules - code.find_source_files(*roots).keys() <= code.NON_NUMERICAL_MODULES


def test_a_remote_fetch_has_no_code_in_its_fingerprint(params):
    params["fetch"]["photos"] = {"source": "flickr", "text": "landscape"}
    assert list_stage_modules(validate_params(params))["fetch@photos"] == []
