"""`ganline benchmark`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from ganline.cli.options import NO_FLAGS, Integer, RuntimeFlags
from ganline.config.runtime import resolve_runtime_config


def run_command(
    *case_names: Annotated[str, Parameter(name="NAME")],
    output_path: Annotated[Path, Parameter(name="--out", metavar="FILE")] = Path("benchmark.json"),
    is_tiny: Annotated[bool, Parameter(name="--tiny", negative=())] = False,
    size: Annotated[Integer | None, Parameter(validator=validators.Number(gte=16, lte=1024))] = None,
    seconds: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=3600), metavar="X")] = 3.0,
    precision: Literal["auto", "float32", "bfloat16"] = "auto",
    runtime: RuntimeFlags = NO_FLAGS,
) -> None:
    """Check a device against the CPU and time each model's training on it, with no dataset or network.

    Args:
        case_names: The models to run, such as stylegan2. Default: all.
        output_path: A new JSON file for the results.
        is_tiny: Time the smallest networks in place of the published ones.
        size: The side of the timed images. Default: each model's published size.
        seconds: The minimum duration of each timing, after compilation.
        precision: The precision of the timed convolutions.
    """
    from ganline.benchmark.run import run_benchmark

    config = resolve_runtime_config(**runtime)
    run_benchmark(config, case_names, output_path, seconds, is_tiny=is_tiny, size=size, precision=precision)
    print(f"Wrote {output_path}")
