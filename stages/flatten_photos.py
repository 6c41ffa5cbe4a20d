"""Build data/flattened/NAME, the flattened copy of a dataset."""

from ganline.config.runtime import read_runtime_config
from ganline.data.flattening.flatten import flatten_dataset
from ganline.project.sections import Run
from ganline.project.stage import run_stage


def main(run: Run) -> None:
    flatten_dataset(run.config, read_runtime_config(), run.output)


if __name__ == "__main__":
    run_stage(main, "flattened")
