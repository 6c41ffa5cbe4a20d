"""Train stylegan2.NAME into models/stylegan2/NAME."""

from ganline.project.stage import run_stage, train_run

if __name__ == "__main__":
    run_stage(train_run, "stylegan2")
