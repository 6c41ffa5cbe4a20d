"""Running the benchmark. This process loads no framework: a process has one device and one peak of memory."""

import logging
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ganline.benchmark.jobs import describe_device, run_first_step, time_training
from ganline.config.errors import UserError
from ganline.config.params import suggest_name
from ganline.config.runtime import RuntimeConfig
from ganline.io.files import require_unused_path, write_json
from ganline.models.registry import list_benchmarks

logger = logging.getLogger(__name__)
# Rounding moves a few activations across a ReLU's zero, which changes a gradient by more than float32's precision.
TOLERANCE = 0.02
Results = dict[str, Any]


@contextmanager
def _start_worker() -> Iterator[ProcessPoolExecutor]:
    worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    try:
        yield worker
    except BaseException:
        worker.kill_workers()  # a signal handler does not run during a compilation
        raise
    worker.shutdown(cancel_futures=True)


@contextmanager
def _record_failure(case_name: str, results: Results, path: Path) -> Iterator[None]:
    """One model's failure, such as a lack of memory or a crashed worker, does not stop the others."""
    try:
        yield
    except Exception as error:
        results["models"][case_name]["error"] = message = f"{type(error).__name__}: {error}"
        logger.error("%s: failed. %s", case_name, message)
    write_json(path, results)


def compute_difference(actual: dict[str, np.ndarray], expected: dict[str, np.ndarray]) -> tuple[float, str]:
    """The largest relative L2 distance between two arrays of one name, and that name. NaN counts as infinite."""

    def compute_distance(name: str) -> float:
        reference = expected[name].astype(np.float64)
        distance = np.linalg.norm(actual[name] - reference) / max(np.linalg.norm(reference), 1e-30)
        return float(distance) if np.isfinite(distance) else np.inf

    return max((compute_distance(name), name) for name in expected)


def _select_cases(case_names: Sequence[str]) -> list[str]:
    known = list(list_benchmarks())
    for case_name in case_names:
        if case_name not in known:
            raise UserError(f"There is no benchmark named {case_name!r}. {suggest_name(case_name, known)}")
    return list(dict.fromkeys(case_names)) or known


def _check_models(runtime: RuntimeConfig, results: Results, path: Path) -> None:
    # The tiny batches would not divide among several devices.
    device_runtime = runtime.model_copy(update={"device": "gpu"}) if runtime.device == "gpus" else runtime
    cpu_runtime = runtime.model_copy(update={"device": "cpu"})
    with _start_worker() as device, _start_worker() as cpu:
        for case_name, model in results["models"].items():
            with _record_failure(case_name, results, path):
                actual = device.submit(run_first_step, device_runtime, case_name)
                expected = cpu.submit(run_first_step, cpu_runtime, case_name)
                difference, name = compute_difference(actual.result(), expected.result())
                if difference > TOLERANCE:
                    raise UserError(f"`{name}` differs from the CPU's by {difference:.2g}; the limit is {TOLERANCE}.")
                model["difference_from_cpu"] = difference
                logger.info("%s: one float32 step matches the CPU's within %.1e", case_name, difference)


def _format_timing(model: Results) -> str:
    return (
        "{size}², batch {batch}, {precision}: {images_per_second:.4g} images a second, compiled in "
        "{compile_seconds:.0f} s, peak memory {peak_memory_gb:.1f} GB"
    ).format_map(model)


def run_benchmark(
    runtime: RuntimeConfig, case_names: Sequence[str], path: Path, seconds: float, **options: Any
) -> None:
    """Check every model against the CPU, then time each one. The file at `path` is updated after each result.

    Args:
        runtime: The backend and the device.
        case_names: The benchmarks to run; all of them if it is empty.
        path: A new JSON file.
        seconds: The minimum duration of each model's timing, after compilation.
        **options: Those of `create_benchmark_trainer`.

    Raises:
        UserError: A model failed. The others have run.
    """
    results: Results = {"device": None, "models": {case_name: {} for case_name in _select_cases(case_names)}}
    if path.is_dir():
        raise UserError(f"{path} is a directory. Name a new JSON file.")
    require_unused_path(path)
    with _start_worker() as worker:
        results["device"] = device = worker.submit(describe_device, runtime).result()
    logger.info("{count} × {name} ({type}), {backend} {version}".format_map(device))
    write_json(path, results)
    if device["type"] != "cpu":
        _check_models(runtime, results, path)
    elif not options["is_tiny"]:
        logger.warning("On a CPU, the real sizes take minutes for each model. --tiny takes seconds.")
    for case_name, model in results["models"].items():
        with _record_failure(case_name, results, path), _start_worker() as worker:
            model |= worker.submit(time_training, runtime, case_name, seconds, **options).result()
            logger.info("%s: %s", case_name, _format_timing(model))
    if failed := [case_name for case_name, model in results["models"].items() if "error" in model]:
        raise UserError(f"The benchmark failed for {', '.join(failed)}. {path} has all results.")
