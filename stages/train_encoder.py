"""Train encoder.NAME into models/encoder/NAME."""

from ganline.backend.startup import start_backend
from ganline.config.params import read_run_config
from ganline.config.runtime import read_runtime_config
from ganline.project.stage import run_stage
from ganline.projection.config import EncoderConfig
from ganline.training.run import get_project_run_paths


def main(name: str) -> None:
    settings, runtime = read_run_config("encoder", name, EncoderConfig), read_runtime_config()
    start_backend(runtime)
    from ganline.models.encoder.trainer import plan

    plan(settings).train(get_project_run_paths("encoder", name, runtime.checkpoints))


if __name__ == "__main__":
    run_stage(main)
