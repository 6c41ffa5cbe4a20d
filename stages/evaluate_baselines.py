"""Compute the metrics and figures of models/baselines/NAME."""

from ganline.project.stage import evaluate_run, run_stage

if __name__ == "__main__":
    run_stage(evaluate_run, "baselines")
