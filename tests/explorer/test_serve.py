"""The command's refusals, and the API functions that only the explorer uses."""

import os
import shutil
import sys
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import ganline
from ganline.cli.main import main
from ganline.explorer.project import stream_progress
from ganline.explorer.server import start_server
from ganline.explorer.widgets import format_command
from ganline.explorer.workspace import Workspace


@pytest.fixture
def launch(monkeypatch):
    """Replaces `Blocks.launch`, so that no socket is opened."""
    monkeypatch.setattr("gradio.Blocks.launch", replacement := mock.Mock())
    monkeypatch.delenv("GANLINE_PASSWORD", raising=False)
    with mock.patch.dict(os.environ):
        yield replacement


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "example.invalid", ""])
def test_another_address_requires_a_password(host, launch):
    with pytest.raises(SystemExit, match="requires a password"):
        main(["serve", f"--host={host}"])
    launch.assert_not_called()


def test_the_password_reaches_gradio_and_sharing_stays_off(launch):
    with start_server({}, "0.0.0.0", 7860, "sécret"):
        options = launch.call_args.kwargs
    assert options["auth"]("anyone", "sécret") and not options["auth"]("anyone", "secret")
    assert (options["share"], options["max_file_size"]) == (False, "100mb")
    assert not Path(os.environ["GRADIO_TEMP_DIR"]).exists()


def test_a_missing_extra_and_a_missing_project_are_explained(launch, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="not a project"):
        main(["serve"])
    monkeypatch.setitem(sys.modules, "gradio", None)
    with pytest.raises(SystemExit, match="make install EXTRAS=serve"):
        main(["serve"])


def test_a_file_name_in_a_command_is_neither_a_flag_nor_shell_syntax():
    assert format_command("project", Path("-a $b.png")) == "ganline project './-a $b.png'"


def test_a_run_is_running_only_while_it_holds_its_lock(project_directory, tmp_path, monkeypatch):
    finished, running = ganline.list_runs()
    assert (finished.state, finished.kimg, finished.history[0]) == ("finished", 1, {"kimg": 0.5, "loss": 2})
    assert (running.state, running.kimg, running.total_kimg) == ("running", 1, 4)
    assert [entry.step for entry in running.checkpoints] == [20, 10]

    shutil.copytree(".checkpoints", tmp_path / ".checkpoints", ignore=shutil.ignore_patterns("snapshots"))
    monkeypatch.chdir(tmp_path)
    [stopped] = ganline.list_runs()
    assert (stopped.state, stopped.seconds_left, stopped.checkpoints) == ("stopped", None, [])


def test_the_strength_of_an_expression_blends_from_the_input_to_the_result():
    model = ganline.load_model("models/stargan/tiny")
    face = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    result = model.express(face, "a")
    assert (result != face).any()
    np.testing.assert_array_equal(model.express(face, "a", strength=0), face)
    np.testing.assert_allclose(model.express(face, "a", strength=0.25), 0.75 * face + 0.25 * result, atol=0.5)
    with pytest.raises(ganline.UserError, match="`strength` must be between 0 and 1"):
        model.express(face, "a", strength=2)


def test_closing_the_progress_stream_stops_the_job_and_frees_the_backend(tmp_path):
    workspace, has_stopped = Workspace(tmp_path), threading.Event()

    def run_forever(on_progress, progress_interval):
        try:
            while True:
                on_progress("progress")
        finally:
            has_stopped.set()

    stream = stream_progress(workspace, run_forever)
    assert next(stream) == (False, "progress")
    with workspace.lock_backend():  # another request gets a turn while the job runs
        assert not has_stopped.is_set()
    stream.close()
    assert has_stopped.wait(60)
