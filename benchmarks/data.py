"""Time cropping and edge smoothing, start-up included: python -m benchmarks.data DIRECTORY prepare speed scale

`prepare` fills DIRECTORY with 60,000 different 256² JPEGs cut from the sample's art (6 GB with the copies that
smoothing reads). `speed` crops and smooths 20,000, beside an OpenCV loop. `scale` crops 6,000 and 60,000.
"""

import argparse
import random
import shutil
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import ROOT, time_process
from ganline.io.dataset import Dataset

COUNTS = (6_000, 20_000, 60_000)


def time_stage(directory: Path, name: str, run: str) -> tuple[float, float]:
    for output in ("data/edges",) if name == "smooth_edges" else ("data/sets", "results/data"):
        shutil.rmtree(directory / output / run, ignore_errors=True)
    return time_process(directory, sys.executable, "-m", f"stages.{name}", run)


def prepare_inputs(directory: Path) -> None:
    images = [np.asarray(cv2.imread(str(path))) for path in sorted((ROOT / "data/sample").rglob("*.jpg"))]
    for name in (*map(str, COUNTS), "png"):
        (directory / name).mkdir(parents=True)
    windows: set[tuple[int, int, int]] = set()
    rng = random.Random(0)
    while (index := len(windows)) < COUNTS[-1]:
        image_index = rng.randrange(len(images))
        top, left = (rng.randrange(side - 255) for side in images[image_index].shape[:2])
        if (image_index, top, left) not in windows:
            windows.add((image_index, top, left))
            first, *others = (directory / str(count) / f"{index:05d}.jpg" for count in COUNTS if index < count)
            cv2.imwrite(str(first), images[image_index][top : top + 256, left : left + 256])
            for path in others:
                path.hardlink_to(first)
    crops = "".join(f"  n{count}: {{path: '{count}', size: 128}}\n" for count in COUNTS)
    (directory / "params.yaml").write_text(
        f"datasets:\n{crops}  full: {{path: '20000', size: 256}}\nedges:\n  full: {{dataset: data/sets/full}}\n"
    )
    time_stage(directory, "crop", "full")
    for index, row in enumerate(Dataset(directory / "data/sets/full").read_rows()):
        (directory / "png" / f"{index:05d}.png").write_bytes(row.image)


def time_opencv_loop(directory: Path) -> float:
    """The same work on one core, from and to PNG files, with its start-up left out."""
    cv2.setNumThreads(1)
    (directory / "loop").mkdir()
    start = time.perf_counter()
    for path in sorted((directory / "png").iterdir()):
        pixels = np.asarray(cv2.imread(str(path)))
        edges = cv2.Canny(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), 100, 200)
        cv2.copyTo(cv2.GaussianBlur(pixels, (5, 5), 0), cv2.dilate(edges, np.ones((5, 5), np.uint8)), pixels)
        cv2.imwrite(str(directory / "loop" / path.name), pixels)
    seconds = time.perf_counter() - start
    shutil.rmtree(directory / "loop")
    return seconds


def measure_speed(directory: Path) -> None:
    print("crop 20,000: {:.1f} s, {:.2f} GB".format(*time_stage(directory, "crop", "n20000")))
    (stage_s, memory), loop_s = time_stage(directory, "smooth_edges", "full"), time_opencv_loop(directory)
    print(f"smooth 20,000: {stage_s:.1f} s, {memory:.2f} GB; OpenCV loop {loop_s:.1f} s; {loop_s / stage_s:.2f}×")


def measure_scaling(directory: Path) -> None:
    for count in (COUNTS[0], COUNTS[-1]):
        print("crop {:,}: {:.1f} s, {:.2f} GB".format(count, *time_stage(directory, "crop", f"n{count}")))


if __name__ == "__main__":
    steps = {"prepare": prepare_inputs, "speed": measure_speed, "scale": measure_scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("steps", nargs="+", choices=steps)
    args = parser.parse_args()
    for step in args.steps:
        steps[step](args.directory)
