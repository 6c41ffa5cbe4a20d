"""Train baselines.NAME into models/baselines/NAME."""

from ganline.project.stage import run_stage, train_run

if __name__ == "__main__":
    run_stage(train_run, "baselines")
