"""Score models/cartoongan/NAME, and draw its sheets."""

from pathlib import Path

from ganline.backend.startup import start_backend
from ganline.config.params import read_params, read_run_config, validate_config
from ganline.config.runtime import read_runtime_config
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.cartoongan.config import CartoonGANConfig
from ganline.project.stage import run_stage


def main(name: str) -> None:
    run = read_run_config("cartoongan", name, CartoonGANConfig)
    settings = validate_config(EvaluateConfig, read_params().get("evaluate"), "evaluate")
    start_backend(read_runtime_config())
    from ganline.models.cartoongan.evaluation import evaluate_model

    evaluate_model(Path("models/cartoongan", name), run.photos, run.cartoons, settings).save(name)


if __name__ == "__main__":
    run_stage(main)
