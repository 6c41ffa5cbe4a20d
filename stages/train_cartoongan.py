"""Train cartoongan.NAME into models/cartoongan/NAME."""

from ganline.backend.startup import start_backend
from ganline.config.params import read_run_config
from ganline.config.runtime import read_runtime_config
from ganline.models.cartoongan.config import CartoonGANConfig
from ganline.project.stage import run_stage
from ganline.training.run import get_project_run_paths


def main(name: str) -> None:
    settings, runtime = read_run_config("cartoongan", name, CartoonGANConfig), read_runtime_config()
    start_backend(runtime)
    from ganline.models.cartoongan.trainer import plan

    plan(settings).train(get_project_run_paths("cartoongan", name, runtime.checkpoints))


if __name__ == "__main__":
    run_stage(main)
