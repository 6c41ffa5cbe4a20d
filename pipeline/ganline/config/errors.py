"""Errors that the user can correct: one message and a non-zero exit status, without a traceback."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """An error that the user can correct. The message names the file or parameter, and the remedy."""


class _StderrHandler(logging.Handler):
    """Writes to the current `sys.stderr`, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        try:
            tqdm.write(record.getMessage(), sys.stderr)
        except OSError:
            self.handleError(record)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Inside the block, the library's progress messages and warnings are printed."""
    logger, handler = logging.getLogger("ganline"), _StderrHandler()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # TensorFlow and Beam add handlers to the root logger
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Wrap a whole stage or command. An exception that is not caught here is a bug, and keeps its traceback."""
    try:
        with log_to_stderr():
            yield
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        # Each framework has its own exception for this, and neither may be imported here.
        if isinstance(error, MemoryError) or "RESOURCEEXHAUSTED" in repr(error).upper().replace("_", ""):
            sys.exit(
                "error: the device ran out of memory. Lower `batch`; for StyleGAN2, raising `accumulate` "
                "saves memory at the same batch size. If `batch` is 1 already, lower the dataset's `size`."
            )
        raise
