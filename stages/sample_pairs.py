"""Generate the latent/image pairs of pairs.NAME into data/pairs/NAME."""

from ganline.backend.startup import start_backend
from ganline.config.runtime import read_runtime_config
from ganline.project.sections import Run
from ganline.project.stage import run_stage


def main(run: Run) -> None:
    start_backend(read_runtime_config(), is_standalone=True)
    from ganline.models.encoder.pairs import sample_pairs

    sample_pairs(run.config, run.output)


if __name__ == "__main__":
    run_stage(main, "pairs")
