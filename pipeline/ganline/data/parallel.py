"""An ordered `map` on Apache Beam.

The driver writes the tasks to the job's storage, the pipeline writes one result for each, and the driver
reads a result once its pipeline has finished. So the output is independent of the runner and worker count.
"""

import functools
import itertools
import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ganline.config.errors import UserError
from ganline.config.runtime import BeamConfig, RuntimeConfig
from ganline.data.runners import format_flags, run_pipeline, suppress_logging
from ganline.data.storage import FileUploader, JobStorage, create_job_storage
from ganline.data.worker_pool import run_in_processes

MIN_BEAM_JOB_S = 6  # starting the workers takes about 3 s, so a shorter job finishes sooner in this process
MAX_TASKS_PER_PIPELINE = 32


def _import_beam() -> None:
    with suppress_logging():
        import apache_beam  # noqa: F401


def _run_local_pipeline(config: BeamConfig, storage: JobStorage, indices: Sequence[int]) -> None:
    _import_beam()
    run_pipeline(config, storage, indices)


def _split_indices(task_count: int, worker_count: int) -> list[range]:
    """Return few ranges, since starting a pipeline is slow, of equal length and equally many per worker."""
    range_count = worker_count * math.ceil(task_count / (worker_count * MAX_TASKS_PER_PIPELINE))
    bounds = [task_count * index // range_count for index in range(range_count + 1)]
    return [range(start, end) for start, end in itertools.pairwise(bounds)]


def _run_pipelines(runtime: RuntimeConfig, storage: JobStorage, task_count: int) -> Generator[range]:
    """Yield ranges of finished tasks in order. Locally, each worker runs a series of short pipelines."""
    if runtime.beam.runner != "local":
        run_pipeline(runtime.beam, storage, range(task_count))
        yield range(task_count)
        return
    worker_count = min(runtime.worker_count, task_count)
    ranges = _split_indices(task_count, worker_count)
    run_range = functools.partial(_run_local_pipeline, runtime.beam, storage)
    if runtime.worker_count > 1:
        yield from run_in_processes(run_range, ranges, worker_count)
        return
    for indices in ranges:
        run_range(indices)
        yield indices


def _pop_result(storage: JobStorage, index: int) -> Any:
    name = f"result-{index}"
    if storage.has_file(name):
        result = storage.read_object(name)
        storage.delete_file(name)
        return result
    if storage.has_file("error"):
        raise storage.read_object("error")
    raise UserError(
        f"Beam's workers cannot access {storage.url}. Set temp_location in runtime.beam.options to "
        "storage that they share with this machine, such as s3://BUCKET/tmp or an NFS directory."
    )


def _map_on_beam[T, R](
    function: Callable[[T], R],
    tasks: Sequence[T],
    runtime: RuntimeConfig,
    temp_directory: Path,
    embed_inputs: Callable[[T, FileUploader], T] | None,
) -> Generator[R]:
    _import_beam()
    location, flags = runtime.beam.options.get("temp_location"), format_flags(runtime.beam.options)
    with create_job_storage(str(location or temp_directory), flags) as storage:
        uploader = FileUploader(storage)
        for index, task in enumerate(tasks):
            is_embedded = location and runtime.beam.runner != "local"
            argument = embed_inputs(task, uploader) if embed_inputs and is_embedded else task
            storage.write_object(f"task-{index}", functools.partial(function, argument))
        with closing(_run_pipelines(runtime, storage, len(tasks))) as ranges:
            for index in itertools.chain.from_iterable(ranges):
                yield _pop_result(storage, index)


def map_in_order[T, R](
    function: Callable[[T], R],
    tasks: Sequence[T],
    runtime: RuntimeConfig,
    temp_directory: Path,
    embed_inputs: Callable[[T, FileUploader], T] | None = None,
) -> Generator[R]:
    """`map(function, tasks)`. The default runtime starts in this process, and moves a long job to Beam.

    Args:
        function: A picklable function.
        tasks: Its picklable arguments.
        runtime: Selects the runner and the number of workers.
        temp_directory: The job's storage, unless the pipeline option `temp_location` is set.
        embed_inputs: Returns an equivalent task that refers to no local file. It is applied when a cluster
            uses `temp_location`.
    """
    done_count = 0
    if runtime.beam.runner == "local" and runtime.workers == "auto":
        remaining_s, elapsed_s = 0.0, 0.0
        while done_count < len(tasks) and (remaining_s < MIN_BEAM_JOB_S or runtime.worker_count == 1):
            start = time.perf_counter()
            result = function(tasks[done_count])
            done_count, elapsed_s = done_count + 1, elapsed_s + time.perf_counter() - start
            remaining_s = elapsed_s / done_count * (len(tasks) - done_count)
            yield result
    if done_count < len(tasks):
        yield from _map_on_beam(function, tasks[done_count:], runtime, temp_directory, embed_inputs)
