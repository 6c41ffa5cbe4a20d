"""What the stages in `stages/` share."""

import argparse
import os
import pkgutil
import signal
from collections.abc import Callable

from ganline.backend.startup import start_backend
from ganline.config.errors import exit_on_user_error
from ganline.config.params import read_params, validate_config
from ganline.config.runtime import read_runtime_config
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.project.sections import Run, read_run
from ganline.training.run import get_project_run_paths


def run_stage(function: Callable[..., None], section: str | None = None) -> None:
    """Call `function`, with the current run of `section` if one is given.

    DVC names the run in the environment, so that a run's name never reaches a shell. By hand, it is an argument.
    """
    parser = argparse.ArgumentParser()
    if section:
        name = os.environ.get("DVC_STAGE", "").partition("@")[2]
        parser.add_argument("name", nargs="?" if name else None, default=name, help=f"A run under `{section}`.")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that temporary directories are removed
    with exit_on_user_error():
        function(*[read_run(section, arguments.name)] if section else [])


def train_run(run: Run) -> None:
    assert run.spec
    start_backend(runtime := read_runtime_config(), is_standalone=True)
    from ganline.training.loop import TrainingLoop

    trainer = run.spec.create_trainer(run.config)
    run.config.validate_evaluation(trainer.inputs)  # `check` cannot count the images of every source
    paths = get_project_run_paths(run.section.name, run.name, runtime.checkpoints)
    TrainingLoop(run.spec.kind, trainer, paths).train_model()


def evaluate_run(run: Run) -> None:
    assert run.spec and run.spec.evaluator
    config = validate_config(EvaluateConfig, read_params().get("evaluate"), "evaluate")
    start_backend(read_runtime_config(), is_standalone=True)
    from ganline.metrics.evaluation import evaluate_snapshots, save_evaluation

    evaluation = evaluate_snapshots(pkgutil.resolve_name(run.spec.evaluator), run.output, run.config, config)
    save_evaluation(evaluation, run.section.name, run.name)
