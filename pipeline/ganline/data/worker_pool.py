"""Local worker processes that communicate through pipes, so that no port is opened.

`multiprocessing` is unsuitable: it runs the caller's main script again in each worker, or forks a process
that has threads.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor

from ganline.config.errors import UserError

WORKER_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve_requests as f; f()"


def serve_requests() -> None:
    """A worker's main function. It returns when the parent closes the pipe or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    responses = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # a library's output must not corrupt the responses
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            function, argument = pickle.load(sys.stdin.buffer)
            error: Exception | None = None
            try:
                function(argument)
            except (UserError, OSError) as expected_error:
                error = expected_error
            except Exception:
                error = RuntimeError(f"A worker process raised an exception:\n{traceback.format_exc()}")
            responses.write(pickle.dumps(error))


def run_in_processes[T](function: Callable[[T], None], arguments: Iterable[T], count: int) -> Generator[T]:
    """Call `function` on each argument in `count` processes. Yield the finished arguments in order."""
    idle: queue.SimpleQueue[subprocess.Popen] = queue.SimpleQueue()

    def call_worker(argument: T) -> T:
        worker = idle.get()
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(pickle.dumps((function, argument)))
            worker.stdin.flush()
            error = pickle.load(worker.stdout)
        except EOFError, BrokenPipeError:
            raise UserError(
                f"A worker process died (exit status {worker.wait()}), most often for lack of memory. "
                "Set fewer `workers`, and run again."
            ) from None
        finally:
            idle.put(worker)
        if error:
            raise error
        return argument

    def close_worker(worker: subprocess.Popen) -> None:
        with contextlib.suppress(BrokenPipeError):
            worker.communicate()

    command = [sys.executable, "-c", WORKER_PROGRAM, *sys.path]
    with contextlib.ExitStack() as stack:
        workers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(count)]
        for worker in workers:
            stack.callback(close_worker, worker)
            idle.put(worker)
        executor = stack.enter_context(ThreadPoolExecutor(count))
        for worker in workers:
            stack.callback(worker.kill)  # first on exit, so that no thread waits for a response
        yield from executor.map(call_worker, arguments, buffersize=4 * count)
