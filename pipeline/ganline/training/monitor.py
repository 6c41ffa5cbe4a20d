"""Reporting a run's progress: a progress bar, TensorBoard events, and a status file.

Everything is written synchronously, and a failure to write never stops training.
"""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tqdm import tqdm

from ganline.io.files import write_file_atomically
from ganline.io.images import encode_png
from ganline.training.history import History

logger = logging.getLogger(__name__)
STATUS_SECONDS = 15


class TrainingMonitor:
    def __init__(self, label: str, directory: Path, first_image: int, image_count: int) -> None:
        """`directory` is that of the run's key. Positions are numbers of images."""
        self.label, self.directory, self.first_image, self.image_count = (label, directory, first_image, image_count)
        self._started = time.monotonic()
        self._status_written = -float("inf")
        self._has_warned = False
        self._bar: tqdm | None = None
        self._events: EventsWriter | None = None
        with self._ignore_write_errors():
            interval = 0.5 if sys.stderr.isatty() else 30
            self._bar = tqdm(desc=label, unit="img", mininterval=interval, initial=first_image, total=image_count)
        with self._ignore_write_errors():
            # TensorBoard names a run by its directory: KIND/NAME, then the time when this key first ran.
            started = time.localtime((directory / "identity.json").stat().st_mtime)
            events_directory = directory.parent / time.strftime("%Y-%m-%d_%H.%M.%S", started)
            events_directory.mkdir(exist_ok=True)
            self._events = EventsWriter(str(events_directory / "events"))
            # Makes TensorBoard discard the events that followed the checkpoint being resumed.
            self._write_event(first_image + 1, session_log=SessionLog(status=SessionLog.START))

    @contextmanager
    def _ignore_write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._has_warned:
                logger.warning("Progress could not be logged (%s). Training continues.", error)
            self._has_warned = True

    def _write_event(self, image: int, **content: object) -> None:
        if self._events:
            with self._ignore_write_errors():
                self._events.write_event(Event(wall_time=time.time(), step=image, **content))
                self._events.flush()

    def advance_to(self, image: int) -> None:
        if self._bar is not None:
            with self._ignore_write_errors():
                self._bar.update(image - self._bar.n)

    def log_scalars(self, scalars: dict[str, float], image: int) -> None:
        for name, value in scalars.items():
            self._write_event(image, summary=summary.scalar(name, value))

    def log_preview(self, preview: np.ndarray, image: int) -> None:
        self._write_event(image, summary=summary.image("preview", preview, dataformats="HWC"))

    def is_status_due(self) -> bool:
        return time.monotonic() - self._status_written > STATUS_SECONDS

    def write_status(self, image: int, history: History, preview: np.ndarray) -> None:
        """Write status.json and preview.png, from which other processes show the run."""
        self._status_written = time.monotonic()
        rate = (image - self.first_image) / (self._status_written - self._started)
        status = {
            "kimg": image / 1000,
            "total_kimg": self.image_count / 1000,
            "seconds_left": (self.image_count - image) / rate if rate else None,
            "history": history.rows,
        }
        for name, content in {"preview.png": encode_png(preview), "status.json": json.dumps(status).encode()}.items():
            with self._ignore_write_errors(), write_file_atomically(self.directory / name, durable=False) as path:
                path.write_bytes(content)

    def close(self) -> None:
        for stream in (self._bar, self._events):
            if stream is not None:
                with suppress(OSError):
                    stream.close()
