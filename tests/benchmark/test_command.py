import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ganline.benchmark import run
from ganline.cli.main import main
from ganline.config.runtime import resolve_runtime_config
from tests.helpers import ROOT

ABSENT_MODULES = ("tensorflow", "dvc", "apache_beam", "dlib", "cv2", "av", "huggingface_hub")


def test_benchmark_runs_on_a_bare_jax_host(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({ABSENT_MODULES}))")
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT / 'pipeline'}", "GANLINE_CACHE": str(tmp_path)}
    arguments = ["benchmark", "cartoongan", "--tiny", "--seconds", "0", "--backend", "jax", "--device", "cpu"]
    command = [sys.executable, "-c", "from ganline.cli.main import main; main()", *arguments]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    results = json.loads((tmp_path / "benchmark.json").read_text())
    assert (results["device"]["backend"], results["device"]["type"]) == ("jax", "cpu")
    model = results["models"]["cartoongan"]
    assert (model["size"], model["batch"], model["precision"]) == (16, 2, "float32")
    assert model["images_per_second"] == pytest.approx(2000 / model["step_ms"])
    assert model["compile_seconds"] > 0 and 0.05 < model["peak_memory_gb"] < 20


def test_first_step_is_repeatable_and_has_gradients():
    first, second = (run.run_first_step(resolve_runtime_config(), "stargan") for _ in range(2))
    assert run.compute_difference(first, second)[0] == 0
    assert np.mean(first["0/g/square"] > 0) > 0.5 and np.mean(first["0/d/square"] > 0) > 0.5


def test_wrong_or_failing_model_is_reported_and_the_others_run(tmp_path, monkeypatch):
    def run_first_step(runtime, kind):
        errors = {"stargan": 0.1, "cyclegan": np.nan} if runtime.device != "cpu" else {}
        return {"0/g/square": np.ones(4) + errors.get(kind, 0), "0/scalars": np.zeros(0)}

    def time_training(runtime, kind, seconds, **options):
        if kind == "encoder":
            raise MemoryError("out of memory")
        keys = ("size", "batch", "precision", "images_per_second", "compile_seconds", "peak_memory_gb")
        return dict.fromkeys(keys, 1)

    device = dict.fromkeys(("backend", "version", "type", "name", "count"), "gpu")
    monkeypatch.setattr(run, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    monkeypatch.setattr(ThreadPoolExecutor, "kill_workers", ThreadPoolExecutor.shutdown, raising=False)
    monkeypatch.setattr(run, "describe_device", lambda _: device)
    monkeypatch.setattr(run, "run_first_step", run_first_step)
    monkeypatch.setattr(run, "time_training", time_training)
    with pytest.raises(SystemExit, match=r"failed for stargan, encoder, cyclegan\."):
        main(["benchmark", "--out", str(tmp_path / "out.json")])
    models = json.loads((tmp_path / "out.json").read_text())["models"]
    assert "`0/g/square` differs from the CPU's by 0.1" in models["stargan"]["error"]
    assert models["encoder"]["error"] == "MemoryError: out of memory"
    assert models["discogan"]["difference_from_cpu"] == 0 and models["discogan"]["images_per_second"] == 1


def test_unknown_kind_and_existing_file_are_rejected(tmp_path):
    with pytest.raises(SystemExit, match=r"no benchmark named 'stargun'.*stargan"):
        main(["benchmark", "stargun", "--out", str(tmp_path / "new.json")])
    (tmp_path / "old.json").write_text("kept")
    with pytest.raises(SystemExit, match=r"old\.json"):
        main(["benchmark", "--out", str(tmp_path / "old.json")])
    assert (tmp_path / "old.json").read_text() == "kept"
