import errno
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import ganline
from ganline.config.errors import UserError
from ganline.io import files
from ganline.io.temp_directories import REMOTE_TIMEOUT_S, TEMP_PREFIX

HOLD_SCRIPT = """
import pathlib, sys
from ganline.io.files import create_directory_atomically
with create_directory_atomically(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def backdate_tree(directory):
    timestamp = time.time() - REMOTE_TIMEOUT_S - 60
    for path in directory.rglob("*"):
        os.utime(path, (timestamp, timestamp))


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_a_later_run_removes_only_a_dead_process_s_directory(tmp_path, signal_number):
    environment = os.environ | {"PYTHONPATH": str(Path(ganline.__file__).parents[1])}
    command = [sys.executable, "-c", HOLD_SCRIPT, tmp_path / "model"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        process.stdout.readline()
        backdate_tree(tmp_path)
        files.remove_stale_temp_directories(tmp_path)
        (leftover,) = tmp_path.iterdir()
        os.utime(leftover)
        process.send_signal(signal_number)
        process.wait()
    files.write_json(tmp_path / "later.json", {})
    assert os.listdir(tmp_path) == ["later.json"]  # noqa: PTH208


@pytest.mark.parametrize("owner", [None, "another-host"])
def test_a_directory_of_unknown_liveness_is_kept_until_the_timeout(tmp_path, owner):
    (leftover := tmp_path / f"{TEMP_PREFIX}x").mkdir()
    (tmp_path / ".other").mkdir()
    if owner:
        (leftover / "lock").write_text(owner)
    backdate_tree(tmp_path)
    (leftover / "data").write_text("recent")
    files.remove_stale_temp_directories(tmp_path)
    assert leftover.exists()
    backdate_tree(tmp_path)
    files.remove_stale_temp_directories(tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / ".other"]


def test_the_system_temp_directory_is_cleaned_too(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (leftover := tmp_path / f"{TEMP_PREFIX}x").mkdir()
    (leftover / "lock").write_text(socket.gethostname())
    with files.create_temp_directory() as directory:
        files.remove_stale_temp_directories(tmp_path)
        assert directory.exists() and not leftover.exists()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_concurrent_writers_of_one_file_keep_both_results(tmp_path, monkeypatch, has_hard_links):
    def refuse_link(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse_link)
    with pytest.raises(UserError, match=r"a-2\.onnx"), files.create_file_atomically(tmp_path / "a.onnx") as slow:
        slow.write_text("slow")
        with files.create_file_atomically(tmp_path / "a.onnx") as fast:
            fast.write_text("fast")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.onnx": "fast", "a-2.onnx": "slow"}


@pytest.mark.parametrize("is_working_directory", [False, True])
def test_concurrent_writers_of_one_directory_keep_both_results(tmp_path, monkeypatch, is_working_directory):
    (model := tmp_path / "model").mkdir()
    monkeypatch.chdir(model if is_working_directory else tmp_path)
    with pytest.raises(UserError, match="model-2"), files.create_directory_atomically(model) as slow:
        (slow / "card").write_text("slow")
        with files.create_directory_atomically(model) as fast:
            (fast / "card").write_text("fast")
    assert {path.name: (path / "card").read_text() for path in tmp_path.iterdir()} == {
        "model": "fast",
        "model-2": "slow",
    }


@pytest.mark.skipif(sys.platform != "linux", reason="other platforms have their own cache directory")
def test_the_cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("GANLINE_CACHE", str(tmp_path))
    assert files.get_cache_directory() == tmp_path
    monkeypatch.delenv("GANLINE_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert files.get_cache_directory() == Path.home() / ".cache/ganline"
