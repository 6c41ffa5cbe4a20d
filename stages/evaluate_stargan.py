"""Score models/stargan/NAME, and draw its sheets."""

from pathlib import Path

from ganline.backend.startup import start_backend
from ganline.config.params import read_params, read_run_config, validate_config
from ganline.config.runtime import read_runtime_config
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.stargan.config import StarGANConfig
from ganline.project.stage import run_stage


def main(name: str) -> None:
    run = read_run_config("stargan", name, StarGANConfig)
    settings = validate_config(EvaluateConfig, read_params().get("evaluate"), "evaluate")
    start_backend(read_runtime_config())
    from ganline.models.stargan.evaluation import evaluate_model

    evaluate_model(Path("models/stargan", name), run.dataset, settings).save(name)


if __name__ == "__main__":
    run_stage(main)
