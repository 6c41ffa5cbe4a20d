"""Fetch one entry of `fetch` into data/raw/NAME."""

from ganline.data.sources.fetch import fetch_source
from ganline.project.sections import Run
from ganline.project.stage import run_stage


def main(run: Run) -> None:
    fetch_source(run.config, run.output)


if __name__ == "__main__":
    run_stage(main, "fetch")
