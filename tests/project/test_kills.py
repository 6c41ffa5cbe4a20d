"""Each trainer, killed halfway through writing a checkpoint, ends with the bytes of an undisturbed run."""

import random
import shutil
import signal
import subprocess
import sys

import pytest

from tests.project.dvc_helpers import ENVIRONMENT, read_files

KILLED_AT_A_CHECKPOINT = """
import os, pathlib, runpy, signal, sys
from ganline.training import loop

loop.CHECKPOINT_SECONDS, write, fatal = -1, pathlib.Path.write_bytes, f"{int(sys.argv.pop()):010d}"

def half_written(path, data):
    write(path, data[: len(data) // 2] if path.stem == fatal else data)
    if path.stem == fatal:
        os.kill(os.getpid(), signal.SIGKILL)

pathlib.Path.write_bytes = half_written
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.parametrize(
    ("kind", "name", "steps"),
    [("stylegan2", "faces", 33), ("cartoongan", "film", 6), ("stargan", "ms", 4), ("encoder", "faces", 3)],
)
def test_a_killed_trainer_ends_with_the_same_bytes(project, copy, kind, name, steps):
    outputs, step = [f"models/{kind}", f"results/history/{kind}"], random.Random(kind).randint(2, steps)
    for output in outputs:
        shutil.rmtree(copy / output)
    where = {"cwd": copy, "env": ENVIRONMENT, "capture_output": True, "text": True}
    stage = [f"stages.train_{kind}", name]
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_CHECKPOINT, *stage, str(step)], **where)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert not (copy / outputs[0]).exists()
    assert f"resuming from step {step - 1} of {steps}" in subprocess.run([sys.executable, "-m", *stage], **where).stderr
    for output in outputs:
        assert read_files(copy / output) == read_files(project / output)
