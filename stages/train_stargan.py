"""Train stargan.NAME into models/stargan/NAME."""

from ganline.project.stage import run_stage, train_run

if __name__ == "__main__":
    run_stage(train_run, "stargan")
