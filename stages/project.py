"""Project the images of project.NAME, into results/projections/NAME."""

from ganline.backend.startup import start_backend
from ganline.config.runtime import read_runtime_config
from ganline.io.files import create_directory_atomically
from ganline.metrics.results import save_metrics
from ganline.project.sections import Run
from ganline.project.stage import run_stage


def main(run: Run) -> None:
    config, runtime = run.config, read_runtime_config()
    start_backend(runtime, is_standalone=True)
    from ganline.models.stylegan2.inference import StyleGAN2
    from ganline.projection.initialization import LatentInitializer
    from ganline.projection.run import project_targets
    from ganline.projection.targets import load_stage_targets

    gan = StyleGAN2(config.generator).select_class(config.class_name)
    cache_directory = runtime.checkpoints / "project" / run.name
    initializer, targets = LatentInitializer(config.encoder, gan), load_stage_targets(gan, config)
    with create_directory_atomically(run.output) as output_directory:
        metrics = project_targets(gan, initializer, targets, config, output_directory, cache_directory)
    save_metrics("project", run.name, metrics)


if __name__ == "__main__":
    run_stage(main, "project")
