"""Training on two cores. A process fixes its thread counts at its first operation, so each case gets its own."""

import os
import subprocess
import sys

import numpy as np
import pytest

from ganline.backend.interface import framework
from ganline.benchmark.first_step import compute_first_step
from ganline.benchmark.inputs import create_benchmark_trainer
from tests.helpers import ROOT

PRINT_THREAD_COUNTS = """
import sys
from ganline.backend.interface import framework
from ganline.models.stargan.config import StarGANConfig
from tests.helpers import create_trainer
import tensorflow as tf

for width in sys.argv[2:]:
    create_trainer(StarGANConfig(dataset=sys.argv[1], recipe="short", width=int(width), blocks=1, score_samples=0))
print(tf.config.threading.get_intra_op_parallelism_threads(), framework.branch_count)
"""


@pytest.mark.parametrize(
    ("core_count", "widths", "expected"), [(2, ["4"], "1 2"), (2, ["33", "4"], "0 1"), (8, ["4"], "0 1")]
)
def test_only_a_narrow_first_model_on_two_cores_limits_threads(make_dataset, core_count, widths, expected):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_NUM_")}
    environment |= {"PYTHON_CPU_COUNT": str(core_count), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", PRINT_THREAD_COUNTS, make_dataset(classes=("a", "b")), *widths]
    assert subprocess.check_output(command, cwd=ROOT, env=environment, text=True).strip() == expected


@pytest.mark.parametrize("case_name", ["stylegan2", "stargan", "stargan-diffusion"])
def test_two_branches_take_the_step_of_one(case_name, tmp_path, monkeypatch):
    trainer, results = create_benchmark_trainer(case_name, tmp_path, is_tiny=True, precision="float32"), []
    for branch_count in (1, 2):
        monkeypatch.setattr(framework, "branch_count", branch_count)
        results.append(compute_first_step(trainer))
    for name, expected in results[0].items():
        if name.endswith("/square"):
            np.testing.assert_allclose(results[1][name], expected, rtol=0, atol=1e-3 * np.abs(expected).max())
