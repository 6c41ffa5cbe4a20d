"""Time the training step of runs in params.yaml: python -m benchmarks.training stylegan2.faces stargan.ms

The datasets that they train on must exist. Nothing is written, and start-up and scoring are left out.
"""

import argparse

from ganline.backend.startup import start_backend
from ganline.config.errors import exit_on_user_error
from ganline.config.runtime import read_runtime_config
from ganline.project.sections import read_run

SECONDS = 9


def measure_run(section: str, name: str) -> str:
    from ganline.benchmark.throughput import measure_throughput

    run = read_run(section, name)
    assert run.spec
    result = measure_throughput(run.spec.create_trainer(run.config), SECONDS)
    spread = "{:.3g} to {:.3g}".format(*result.images_per_second_range)
    return f"{result.images_per_second:.3g} images a second ({spread}), compiled in {result.compile_seconds:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", metavar="KIND.NAME", nargs="+")
    with exit_on_user_error():
        runs = parser.parse_args().runs
        start_backend(read_runtime_config())
        for run in runs:
            print(f"{run}: {measure_run(*run.split('.'))}", flush=True)


if __name__ == "__main__":
    main()
