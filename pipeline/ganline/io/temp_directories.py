"""Temporary directories that a later process can remove if their owner was killed.

Each contains a lock file. The owner holds its lock, which the kernel releases on any exit, and writes
its host name into it.
"""

import contextlib
import fcntl
import shutil
import socket
import time
from collections.abc import Iterator
from pathlib import Path

TEMP_PREFIX = ".ganline.partial-"
LOCK_NAME = "lock"
# Some network mounts do not share locks between hosts, so there a free lock is not sufficient evidence.
REMOTE_TIMEOUT_S = 24 * 3600


@contextlib.contextmanager
def hold_temp_directory(parent: Path, name: str) -> Iterator[Path]:
    """Yield an empty directory below `parent`, protected from cleanup until the block exits.

    Raises:
        FileExistsError: Another process holds `name` in `parent`.
    """
    root = parent / (TEMP_PREFIX + name)
    root.mkdir(mode=0o700)
    try:
        with (root / LOCK_NAME).open("wb", buffering=0) as lock_file:
            with contextlib.suppress(OSError):  # without lock support, only REMOTE_TIMEOUT_S applies
                fcntl.flock(lock_file, fcntl.LOCK_EX)
                lock_file.write(socket.gethostname().encode())
            (content := root / "content").mkdir()
            try:
                yield content
            finally:
                shutil.rmtree(content, ignore_errors=True)
                # Cleanup must not race with the removal below: another process may then reuse `name`.
                lock_file.truncate(0)
    finally:
        shutil.rmtree(root, ignore_errors=True)  # NFS cannot remove a directory that has an open file


def _get_idle_seconds(root: Path) -> float:
    return time.time() - max(path.lstat().st_mtime for path in (root, *root.rglob("*")))


def _is_stale(root: Path) -> bool:
    with contextlib.suppress(FileNotFoundError), (root / LOCK_NAME).open("rb+") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:  # the file system has no locks
            pass
        else:
            if lock_file.read() == socket.gethostname().encode():
                return True
    return _get_idle_seconds(root) > REMOTE_TIMEOUT_S


def remove_stale_temp_directories(directory: Path) -> None:
    """Remove the temporary directories that killed processes left directly in `directory`, if it exists.

    One whose lock is held is never removed. One with no record of this host (from another host, or
    without a lock file) is removed only after `REMOTE_TIMEOUT_S` without a modification.
    """
    for root in directory.glob(f"{TEMP_PREFIX}*"):
        with contextlib.suppress(OSError):  # another user's directory, or one removed concurrently
            if not root.is_symlink() and _is_stale(root):
                shutil.rmtree(root)
