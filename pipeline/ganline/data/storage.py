"""The files of one Beam job, on any of Beam's file systems: a directory, s3://, gs:// or hdfs://.

Every name is known in advance and is opened only after its writer has finished. Nothing is polled or
listed, because NFS clients cache directory listings and missing files.
"""

import contextlib
import functools
import pickle
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from ganline.config.errors import UserError

RUNNING_MARKER = "running"  # deleting this file cancels the remaining tasks


@dataclass(frozen=True)
class JobStorage:
    url: str
    flags: tuple[str, ...] = ()  # pipeline options, which hold the file system's endpoint and credentials

    def _is_local(self) -> bool:
        return "://" not in self.url

    def _get_file_systems(self) -> Any:
        from apache_beam.io.filesystems import FileSystems
        from apache_beam.options.pipeline_options import PipelineOptions

        if not self._is_local():
            FileSystems.set_options(PipelineOptions(list(self.flags)))  # Dask's workers do not receive them
        return FileSystems

    @contextlib.contextmanager
    def create_file(self, name: str) -> Iterator[IO[bytes]]:
        """The file appears atomically, because a runner may execute a task twice."""
        file_systems, path = self._get_file_systems(), f"{self.url}/{name}"
        is_atomic = self.url.startswith(("s3://", "gs://"))
        partial = path if is_atomic else f"{path}-{uuid.uuid4().hex}"
        with file_systems.create(partial) as file:
            yield file
        if not is_atomic:
            file_systems.rename([partial], [path])

    def open_file(self, name: str) -> IO[bytes]:
        return self._get_file_systems().open(f"{self.url}/{name}")

    def has_file(self, name: str) -> bool:
        return self._get_file_systems().exists(f"{self.url}/{name}")

    def write_object(self, name: str, value: Any) -> None:
        with self.create_file(name) as file:
            file.write(pickle.dumps(value))

    def read_object(self, name: str) -> Any:
        with self.open_file(name) as file:
            return pickle.loads(file.read())

    def delete_file(self, name: str) -> None:
        if self._is_local():  # Beam's local `delete` would interpret the path as a glob pattern
            Path(self.url, name).unlink(missing_ok=True)
        else:
            self._get_file_systems().delete([f"{self.url}/{name}"])

    def delete_all(self) -> None:
        if self._is_local():
            shutil.rmtree(self.url, ignore_errors=True)
        else:
            self.delete_file("")


@functools.lru_cache(maxsize=16)
def _download_to_temp_file(storage: JobStorage, name: str) -> IO[bytes]:
    copy = tempfile.NamedTemporaryFile(prefix="ganline-")  # noqa: SIM115 (eviction from the cache deletes it)
    with storage.open_file(name) as file:
        shutil.copyfileobj(file, copy)
    copy.flush()
    return copy


def _get_local_path(storage: JobStorage, name: str) -> str:
    return _download_to_temp_file(storage, name).name


@dataclass(frozen=True)
class _UploadedFile:
    storage: JobStorage
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _get_local_path, (self.storage, self.name)


@dataclass
class FileUploader:
    """Sends large inputs, which several tasks read, to the workers."""

    storage: JobStorage
    uploads: dict[str, _UploadedFile] = field(default_factory=dict)

    def upload_file(self, path: str) -> Any:
        """Upload `path` once, and return an object that a worker unpickles as the path of its own copy."""
        if path not in self.uploads:
            self.uploads[path] = _UploadedFile(self.storage, f"input-{len(self.uploads)}")
            with Path(path).open("rb") as source, self.storage.create_file(self.uploads[path].name) as file:
                shutil.copyfileobj(source, file)
        return self.uploads[path]


@contextlib.contextmanager
def create_job_storage(location: str, flags: tuple[str, ...]) -> Iterator[JobStorage]:
    """Yield a new directory below `location` for one job, and delete it afterwards."""
    root = location.rstrip("/") if "://" in location else Path(location).expanduser().absolute()
    storage = JobStorage(f"{root}/ganline-{uuid.uuid4().hex}", flags)
    try:
        storage.write_object(RUNNING_MARKER, None)
    except Exception as error:  # each file system has its own exception types
        raise UserError(f"runtime.beam.options: cannot write to temp_location {location}: {error}") from error
    try:
        yield storage
    finally:
        storage.delete_all()
