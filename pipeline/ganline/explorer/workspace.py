"""What all browser tabs share: the loaded models, and the directory of results."""

import hashlib
import io
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import ganline


class Workspace:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._models: dict[str, Any] = {}
        self._lock = threading.RLock()

    @contextmanager
    def lock_backend(self) -> Iterator[None]:
        """Every call of a model needs this lock, because building and tracing networks is not thread-safe."""
        with self._lock:
            yield

    def yield_backend(self) -> None:
        """Let waiting requests run. A long job calls this between steps, while it holds the lock once."""
        self._lock.release()
        time.sleep(0.001)
        self._lock.acquire()

    def load_model(self, directory: str) -> Any:
        with self._lock:
            if directory not in self._models:
                self._models[directory] = ganline.load_model(directory)
            return self._models[directory]

    def create_directory(self) -> Path:
        """A new directory for one result, so that concurrent requests never share a file."""
        return Path(tempfile.mkdtemp(dir=self.directory))

    def save_image(self, pixels: np.ndarray, stem: str = "image") -> str:
        path = self.create_directory() / f"{stem}.png"
        Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(path, compress_level=1)
        return str(path)

    def save_latents(self, latents: np.ndarray, prefix: str) -> Path:
        """The name has a content hash, so that a command can name the downloaded file unambiguously."""
        np.save(buffer := io.BytesIO(), latents)
        path = self.create_directory() / f"{prefix}-{hashlib.sha256(buffer.getvalue()).hexdigest()[:8]}.npy"
        path.write_bytes(buffer.getvalue())
        return path

    def archive_model(self, directory: Path, relative_path: Path) -> str:
        """A zip file that unpacks to `relative_path`, which is the end of `directory`."""
        root = directory.parents[len(relative_path.parts) - 1]
        return shutil.make_archive(str(self.create_directory() / directory.name), "zip", root, relative_path)
