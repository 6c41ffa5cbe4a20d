"""The time and memory of one whole process."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]


def time_process(directory: Path, *command: str | Path) -> tuple[float, float]:
    """Seconds, and the peak of all its processes' resident memory together in GB."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, cwd=directory, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, subprocess.TimeoutExpired):
                family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                process.wait(0.1)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return time.perf_counter() - start, peak / 1e9
