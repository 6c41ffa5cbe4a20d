"""The paper preset's stages, in one process, with stand-in data, narrow networks and a few steps."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from ganline.benchmark.random_weights import write_random_weights
from ganline.config.fields import Input, find_markers
from ganline.config.params import read_params
from ganline.metrics import features
from ganline.project.validation import validate_params
from tests.data.factories import encode_image, make_image, write_files
from tests.helpers import ROOT
from tests.io.videos import write_video

PAPER = read_params(ROOT / "presets/paper.yaml")
NARROW = {"kimg": 0.002, "batch": 2, "width": 2, "precision": "float32"}
# By section, or by kind under `baselines`.
REDUCED = {
    "stylegan2": {"kimg": 0.002, "batch": 2, "channel_base": 32, "w_dim": 8, "score_samples": 0},
    "cartoongan": NARROW | {"init_kimg": 0.002, "blocks": 1, "score_samples": 0, "weights": "vgg19"},
    "stargan": NARROW | {"kimg": 0.01, "blocks": 1, "score_samples": 0},
    "cyclegan": NARROW | {"blocks": 1},
    "discogan": NARROW | {"kimg": 0.004},
    "style_transfer": {"steps": 1, "style_samples": 1, "weights": "vgg19"},
    "pairs": {"count": 4},
    "encoder": {"network": "resnet18", "input_size": 32, "batch": 2, "w_kimg": 0, "w_plus_kimg": 0.002},
    "project": {"steps": 1, "limit": 1},
}


def write_stand_in_sources():
    """Each source in the layout of the real one. `fetch` is not run."""
    files = {f"{name}/{n}.png": make_image([n, 0], 64, 64) for name in ("anime", "photos") for n in range(12)}
    for label, name in enumerate(PAPER["datasets"]["ckplus"]["classes"]):
        for n in range(8):
            files[f"ckplus/{name}/S{n:03d}_{label:03d}_00000001.png"] = make_image([n, label, 1], 48, 48)
            files[f"fer2013/{'test' if n < 2 else 'train'}/{name}/{n}.png"] = make_image([n, label, 2], 48, 48)
    write_files(Path("data/raw"), {name: encode_image(image) for name, image in files.items()})
    for index, values in enumerate(PAPER["datasets"].values()):
        if values["layout"] == "film":
            shots = [make_image([index, shot, 3], 48, 64) for shot in range(3)]
            write_video(Path(values["path"], "film.mp4"), [frame for frame in shots for _ in range(25)])


def reduce_params():
    params = json.loads(json.dumps(PAPER))  # a copy without YAML's shared anchors
    for section in PAPER.keys() - {"runtime", "evaluate"}:
        for values in params[section].values():
            values |= REDUCED.get(values.get("kind", section), {})
    for values in params["datasets"].values():
        values |= {"size": 32, "min_size": 1, "faces": None} | ({"film": {}} if "film" in values else {})
    params["datasets"]["anime"] |= {"size": 16, "holdout": 0.3}
    params["datasets"]["photos"] |= {"holdout": 0.3}
    params["runtime"]["workers"] = 1
    params["evaluate"] |= {
        "samples": 4,
        "weights": "inception",
        "dinov2": False,
        "path_length": False,
        "classifier_kimg": 0.01,
    }
    return params


def select_distinct_runs(runs):
    """Of the model runs that differ only in their inputs, the first."""
    selected = {}
    for run in runs:
        settings = run.config.model_dump_json(exclude={*find_markers(type(run.config), Input), "source_class"})
        selected.setdefault(settings if run.spec else str(run), run)
    return list(selected.values())


def test_preset_keeps_the_published_recipes_and_enlarges_no_source():
    for section, recipe in {"stylegan2": "long", "cartoongan": "vgg", "stargan": "long"}.items():
        assert {values["recipe"] for values in PAPER[section].values()} == {recipe}
    assert PAPER["datasets"]["anime"]["size"] == PAPER["datasets"]["anime"]["min_size"] == 64


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_preset_runs_from_sources_to_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    monkeypatch.setenv("GANLINE_CACHE", str(tmp_path / "cache"))
    # The features are mean colours; tests/metrics covers the real networks.
    monkeypatch.setattr(features, "_compile_network", lambda *_: lambda batch: batch.mean((1, 2), np.float64))
    head = {"fc.weight": np.eye(3, dtype=np.float32), "fc.bias": np.zeros(3, np.float32)}
    safetensors.numpy.save_file(head, "inception")
    write_random_weights("vgg19", Path("vgg19"))
    write_stand_in_sources()
    Path("params.yaml").write_text(json.dumps(params := reduce_params()))
    runs = validate_params(params).runs
    selected = [run for run in select_distinct_runs(runs) if run.section.name != "fetch"]
    for run in runs:
        if run.spec and run not in selected:
            del params[run.section.name][run.name]
    Path("params.yaml").write_text(json.dumps(params))

    def run_stage(stage, *names):
        monkeypatch.setattr(sys, "argv", [stage, *names])
        runpy.run_path(str(ROOT / f"stages/{stage}.py"), run_name="__main__")

    for run in sorted(selected, key=lambda run: list(PAPER).index(run.section.name)):
        run_stage(run.section.stage, run.name)
        if run.spec and run.spec.evaluator:
            run_stage(f"evaluate_{run.section.name}", run.name)
    run_stage("report")

    report = Path("results/report/index.html").read_text(encoding="utf-8")
    comparisons = {
        "photos in the style of shinkai": [
            "shinkai (CartoonGAN)",
            "cyclegan-shinkai (CycleGAN)",
            "cyclegan-identity-shinkai (CycleGAN)",
            "style-transfer-shinkai (StyleTransfer)",
        ],
        "From sadness to happy": [
            "ms-ckplus (StarGAN)",
            "plain-ckplus (StarGAN)",
            "cyclegan-ckplus (CycleGAN)",
            "discogan-ckplus (DiscoGAN)",
        ],
    }
    for title, labels in comparisons.items():
        figure = report.partition(title)[2].partition("</figure>")[0]
        assert all(f'<th scope="row">{label}</th>' in figure for label in labels), title
    assert "<h2>StyleGAN2</h2>" in report and "<h2>Projection</h2>" in report
