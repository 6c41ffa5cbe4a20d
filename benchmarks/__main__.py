"""Time every job, small and large, as a user runs it: python -m benchmarks DIRECTORY [steps stages commands]

DIRECTORY becomes a project with benchmarks/params.yaml. `steps` gives the training rates, `stages` whole short
stages, and `commands` whole commands on the models that `stages` left. Run it on an idle machine.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.timing import ROOT, time_process
from ganline.config.params import read_params

PARAMS = ROOT / "benchmarks/params.yaml"
GANLINE = Path(sys.executable).with_name("ganline")
TRAINED = [f"{kind}.{size}" for kind in ("stylegan2", "cartoongan", "stargan") for size in ("small", "large")]
# Each stage and run, and the output that must go before it runs again.
STAGES = {f"train_{run}": f"models/{run.replace('.', '/')}" for run in (*TRAINED, "stylegan2.gpu256")} | {
    "sample_pairs.small": "data/pairs/small",
    "train_encoder.small": "models/encoder/small",
    "project.small": "results/projections/small",
    **{f"evaluate_{kind}.small": f"results/samples/{kind}" for kind in ("stylegan2", "cartoongan", "stargan")},
}
COMMANDS = [
    "--help",
    "generate models/stylegan2/small --out out --seeds 0-255",
    "generate models/stylegan2/small --out out --seeds 0-9999",
    "generate models/stylegan2/gpu256 --out out --seeds 0-63",
    "cartoonize models/cartoongan/small data/sets/photos128 --out out",
    "cartoonize models/cartoongan/large data/raw/photos --out out",
    "express models/stargan/small data/sets/expressions32 --out out",
    "project models/stylegan2/small data/sample/photos/test --out out --encoder models/encoder/small",
    "fid data/sets/photos64 data/sets/photos128 --network inception-torchvision",
]


def prepare_project(directory: Path) -> None:
    shutil.copytree(ROOT / "data/sample", directory / "data/sample")
    shutil.copy(PARAMS, directory)
    for stage, section in (("fetch", "fetch"), ("crop", "datasets"), ("smooth_edges", "edges")):
        for name in read_params(PARAMS)[section]:
            time_process(directory, sys.executable, "-m", f"stages.{stage}", name)


def report_timing(title: str, directory: Path, output: str, repeats: int, *command: str | Path) -> None:
    """Nothing that an earlier repeat computed is kept."""
    results = []
    for _ in range(repeats):
        for stale in (output, ".checkpoints", "cache/features"):
            shutil.rmtree(directory / stale, ignore_errors=True)
        results.append(time_process(directory, "env", "GANLINE_CACHE=cache", *command))
    seconds, memory = zip(*results, strict=True)
    spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
    print(f"{title}: {statistics.median(seconds):.2f} s ({spread}), {max(memory):.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("parts", nargs="*", default=["steps", "stages", "commands"])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    directory, python = args.directory, sys.executable
    if not directory.exists():
        prepare_project(directory)
    elif read_params(directory / "params.yaml") != read_params(PARAMS):  # outputs in it are about to be deleted
        sys.exit(f"{directory} was not made by these benchmarks. Name a new directory.")

    # This also warms the disk's cache for all that follows.
    report_timing("import tensorflow", directory, "out", args.repeats, python, "-c", "import tensorflow")
    if "steps" in args.parts:
        runs = [*TRAINED, "stylegan2.small-ada", "stylegan2.large-ada", "baselines.cyclegan"]
        subprocess.run([python, ROOT / "benchmarks/training.py", *runs], cwd=directory, check=True)
    for run, output in STAGES.items() if "stages" in args.parts else ():
        report_timing(run, directory, output, args.repeats, python, "-m", *f"stages.{run}".rsplit(".", 1))
    for command in COMMANDS if "commands" in args.parts else ():
        report_timing(command, directory, "out", args.repeats, GANLINE, *command.split())


if __name__ == "__main__":
    main()
