"""Score models/stylegan2/NAME, and draw its sheets."""

from pathlib import Path

from pipeline.core.params import read_params, run_settings, validate
from pipeline.core.runtime import read_runtime
from pipeline.core.stage import run_stage
from pipeline.evaluation.config import EvaluateSettings
from pipeline.nn.startup import start
from pipeline.stylegan2.config import StyleGAN2Settings


def main(name: str) -> None:
    run = run_settings("stylegan2", name, StyleGAN2Settings)
    settings = validate(EvaluateSettings, read_params().get("evaluate"), "evaluate")
    start(read_runtime())
    from pipeline.evaluation.stylegan2 import evaluate

    evaluate(Path("models/stylegan2", name), run.dataset, settings).save(name)


if __name__ == "__main__":
    run_stage(main)
