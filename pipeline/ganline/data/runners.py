"""The Beam pipeline, and the configuration of the runner that executes it."""

import contextlib
import importlib.util
import io
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from ganline.config.errors import UserError
from ganline.config.runtime import BeamConfig
from ganline.data.storage import RUNNING_MARKER, JobStorage

# Other modes of Beam's local runner listen on every network interface, without authentication.
IN_MEMORY_OPTIONS = {"direct_running_mode": "in_memory", "direct_num_workers": 1}


@contextlib.contextmanager
def suppress_logging() -> Iterator[None]:
    """Beam logs about itself on import, and adds a handler to the root logger for each pipeline."""
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(level)
        root.handlers[:] = handlers


def _run_task(index: int, storage: JobStorage) -> Iterator[tuple[int, Any]]:
    if not storage.has_file(RUNNING_MARKER):  # the job was cancelled, or this worker cannot access the storage
        return
    try:
        yield index, storage.read_object(f"task-{index}")()
    except (UserError, OSError) as error:  # runners do not preserve an exception's type
        if storage.has_file(RUNNING_MARKER):
            storage.write_object("error", error)
            storage.delete_file(RUNNING_MARKER)


def _write_result(element: tuple[int, Any], storage: JobStorage) -> None:
    index, result = element
    if storage.has_file(RUNNING_MARKER):
        storage.write_object(f"result-{index}", result)


def _create_dask_runner(options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    if not importlib.util.find_spec("distributed"):
        raise UserError("runtime.beam.runner: Dask is not installed. Run `make install EXTRAS=dask`.")
    if not options.keys() & {"dask_client_address", "dask_scheduler_file"}:
        raise UserError("runtime.beam.options: name the cluster, as dask_client_address: tcp://HOST:8786.")
    from apache_beam.runners.dask.dask_runner import DaskRunner

    defaults = {} if "dask_npartitions" in options else {"dask_partition_size": 1}  # a task is a batch
    return DaskRunner(), defaults | options


def _create_runner(config: BeamConfig) -> tuple[Any, dict[str, Any]]:
    """Return the runner and its options. It is always explicit: Beam's default downloads a program."""
    from apache_beam.runners import create_runner
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    if config.runner == "local":
        return FnApiRunner(), config.options | IN_MEMORY_OPTIONS
    if config.runner.lower() in ("dask", "daskrunner"):
        return _create_dask_runner(config.options)
    try:
        return create_runner(config.runner), config.options
    except (ValueError, ImportError) as error:
        raise UserError(f"runtime.beam.runner: {error}") from error


def format_flags(options: dict[str, Any]) -> tuple[str, ...]:
    return tuple(
        f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items() if value is not False
    )


def _parse_options(values: dict[str, Any]) -> Any:
    from apache_beam.options.pipeline_options import PipelineOptions

    options, usage = PipelineOptions(list(format_flags(values))), io.StringIO()
    try:
        with contextlib.redirect_stderr(usage):  # Beam prints all of its options before the error
            options.get_all_options()
    except SystemExit:
        message = usage.getvalue().rpartition("error: ")[2].strip()
        raise UserError(f"runtime.beam.options: {message}") from None
    return options


def run_pipeline(config: BeamConfig, storage: JobStorage, indices: Sequence[int]) -> None:
    """Turn `task-INDEX` in `storage` into `result-INDEX` for each of `indices`, and wait until done."""
    import apache_beam as beam

    with contextlib.ExitStack() as stack:
        if config.runner == "local":  # another runner's warnings may concern the user's options
            stack.enter_context(suppress_logging())
        runner, options = _create_runner(config)
        pipeline = beam.Pipeline(runner, _parse_options(options))
        results = pipeline | beam.Create(list(indices)) | beam.FlatMap(_run_task, storage)
        results | beam.Map(_write_result, storage)
        try:
            job = pipeline.run()
        except OSError as error:
            if config.runner == "local":
                raise
            raise UserError(f"runtime.beam: {error}. Check that the cluster is running.") from error
        if client := getattr(job, "client", None):  # Dask's runner
            from distributed import KilledWorker

            stack.callback(client.close)
            try:
                job.wait_until_finish()
            except KilledWorker as error:
                raise UserError("A Dask worker died, most often for lack of memory. See its log.") from error
        else:
            job.wait_until_finish()
