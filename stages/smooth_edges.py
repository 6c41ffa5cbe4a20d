"""Build data/edges/NAME, the edge-smoothed copy of a dataset."""

from ganline.config.runtime import read_runtime_config
from ganline.data.smoothing.edges import smooth_dataset
from ganline.project.sections import Run
from ganline.project.stage import run_stage


def main(run: Run) -> None:
    smooth_dataset(run.config, read_runtime_config(), run.output)


if __name__ == "__main__":
    run_stage(main, "edges")
