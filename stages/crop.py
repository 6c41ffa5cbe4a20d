"""Build data/sets/NAME from one entry of `datasets`, and its statistics in results/data/NAME."""

from pathlib import Path

from ganline.config.runtime import read_runtime_config
from ganline.data.cropping.build import build_dataset
from ganline.project.sections import Run
from ganline.project.stage import run_stage


def main(run: Run) -> None:
    build_dataset(run.config, read_runtime_config(), run.output, Path("results/data", run.name))


if __name__ == "__main__":
    run_stage(main, "datasets")
