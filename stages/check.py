"""Validate the project, and write the fingerprints that the other stages depend on."""

from ganline.project.check import check_project
from ganline.project.stage import run_stage


def main() -> None:
    if missing := check_project():  # the Makefile looks for the flag in this line
        print(f"This machine does not have {', '.join(map(str, missing))}, so `dvc repro` needs --allow-missing")


if __name__ == "__main__":
    run_stage(main)
