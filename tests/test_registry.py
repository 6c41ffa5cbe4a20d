"""A model that one package defines works everywhere, once the registry has it."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import ganline
from ganline.cli.main import main
from ganline.models import registry
from ganline.project.sections import get_sections, read_run
from ganline.project.stage import evaluate_run, train_run
from ganline.project.validation import validate_params
from tests.helpers import ROOT
from tests.toy_model.config import ToyConfig

PACKAGE = "tests.toy_model.model"


def test_a_registered_model_validates_trains_evaluates_exports_and_is_reported(make_dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_SPECS", dict(registry._SPECS))
    classes = f"{PACKAGE}:ToyTrainer", f"{PACKAGE}:Toy", f"{PACKAGE}:evaluate_model"
    registry.register_model(registry.ModelSpec("toy", "Toy model", ToyConfig, *classes, ("export",)))

    def write_params(dataset):
        params = {name: {} for name in (*get_sections(), "evaluate")} | {"toy": {"first": {"dataset": str(dataset)}}}
        Path("params.yaml").write_text(json.dumps(params))
        return params

    with pytest.raises(ganline.UserError, match=r"toy\.first: .* must be in colour"):
        validate_params(write_params(make_dataset(channels=1)))
    dataset = make_dataset()
    assert list(map(str, validate_params(write_params(dataset)).runs)) == ["toy.first"]

    train_run(read_run("toy", "first"))
    evaluate_run(read_run("toy", "first"))
    assert json.loads(Path("results/metrics/toy/first.json").read_text())["colour_error"] < 1
    assert type(ganline.load_model("models/toy/first")).__name__ == "Toy"

    main(["export", "models/toy/first", "toy.onnx", "--format", "onnx"])
    [output] = onnxruntime.InferenceSession("toy.onnx").run(None, {"images": np.zeros((1, 2, 2, 3), np.float32)})
    expected = ganline.load_dataset(dataset).images.mean(axis=(0, 1, 2)) / 127.5 - 1
    np.testing.assert_allclose(output[0, 0, 0], expected, atol=1e-4)

    monkeypatch.setattr(sys, "argv", ["report"])
    runpy.run_path(str(ROOT / "stages/report.py"), run_name="__main__")
    report = Path("results/report/index.html").read_text()
    assert all(text in report for text in ("Toy model", "Colour error", "Each image, filled."))
