"""Write results/report/index.html from what the other stages left in results/."""

from pathlib import Path

from ganline.config.params import read_params
from ganline.io.files import write_file_atomically
from ganline.project.stage import run_stage
from ganline.report.page import render_report


def main() -> None:
    with write_file_atomically(Path("results/report/index.html")) as temp_path:
        temp_path.write_text(render_report(read_params()), encoding="utf-8")
    print("The report is results/report/index.html")


if __name__ == "__main__":
    run_stage(main)
