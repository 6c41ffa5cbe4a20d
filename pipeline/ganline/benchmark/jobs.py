"""The functions that the benchmark's worker processes run. Each starts the backend, and then imports its users."""

import importlib.metadata
from typing import Any

import numpy as np

from ganline.backend.startup import get_framework, start_backend
from ganline.config.errors import log_to_stderr
from ganline.config.runtime import RuntimeConfig
from ganline.io.files import create_temp_directory


def describe_device(runtime: RuntimeConfig) -> dict[str, Any]:
    with log_to_stderr():  # warns of a GPU that the backend cannot use
        start_backend(runtime)
    framework = get_framework()
    return {
        "backend": framework.name,
        "version": importlib.metadata.version(framework.name),
        "type": framework.device,
        "name": framework.device_name,
        "count": framework.count,
    }


def run_first_step(runtime: RuntimeConfig, case_name: str) -> dict[str, np.ndarray]:
    start_backend(runtime)
    from ganline.benchmark.first_step import compute_first_step
    from ganline.benchmark.inputs import create_benchmark_trainer

    with create_temp_directory() as directory:
        trainer = create_benchmark_trainer(case_name, directory, is_tiny=True, precision="float32")
        return compute_first_step(trainer)


def time_training(runtime: RuntimeConfig, case_name: str, seconds: float, **options: Any) -> dict[str, Any]:
    """`options` are those of `create_benchmark_trainer`. The peak memory is that of the whole process."""
    start_backend(runtime)
    from ganline.backend.interface import get_peak_memory, resolve_precision
    from ganline.benchmark.inputs import create_benchmark_trainer
    from ganline.benchmark.throughput import measure_throughput

    with create_temp_directory() as directory:
        trainer = create_benchmark_trainer(case_name, directory, **options)
        throughput = measure_throughput(trainer, seconds)
    return {
        "size": max(dataset.size for dataset in trainer.datasets.values()),
        "batch": trainer.batch_size,
        "precision": resolve_precision(trainer.config.precision),
        **throughput._asdict(),
        "peak_memory_gb": get_peak_memory() / 1e9,
    }
