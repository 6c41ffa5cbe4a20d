"""The loop, on a trainer small enough to reason about: noisy descent to a point."""

import csv
import errno
import json
import os
import signal
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
from tensorboardX.record_writer import RecordWriter

from ganline.backend.interface import ops
from ganline.config.errors import UserError
from ganline.config.fields import Monitoring, Resumable
from ganline.io.model_store import open_model
from ganline.nn.block import Block
from ganline.training import loop
from ganline.training.adam import Adam
from ganline.training.checkpoint_store import list_stores
from ganline.training.config import ModelConfig
from ganline.training.runner import StepRunner
from ganline.training.trainer import Trainer

pytestmark = pytest.mark.both_backends


class DescentConfig(ModelConfig):
    steps: Annotated[int, Resumable()]
    learning_rate: float = 0.1
    score_scale: Annotated[float, Monitoring()] = 1

    def get_architecture(self, inputs):
        return {}


class DescentTrainer(Trainer):
    batch_size, goal = 10, np.float32([1, 2, 3])

    def __init__(self, config):
        super().__init__(config)
        self.step_count, self.adam, self.network = config.steps, Adam(config.learning_rate), Block()
        self.network.x = self.network.create_weight(3)
        self.networks = {"point": self.network}

    def init_state(self):
        return {"x": self.adam.init_state(np.zeros(3, np.float32))}

    def get_batch(self, step):
        return {"goal": self.goal + np.float32(step % 3 - 1) / 100}

    def get_update_fns(self, step):
        return [self.descend]

    def descend(self, state, batch, random):
        error = state["x"]["weights"] - batch["goal"] + 0.01 * random.normal(3)
        return {"x": self.adam.apply_gradient(state["x"], error)}, {"error": ops.mean(ops.abs(error))}

    def render_preview(self, state):
        return ops.cast(ops.reshape(ops.abs(state["x"]["weights"]) * 50, (1, 1, 1, 3)), "uint8")

    def assign_weights(self, state):
        self.network.x.assign(state["x"]["weights"])


def train(paths, steps, on_step=lambda step: None, config=None, **attributes):
    """Returns the bytes of the weights and of the history."""
    trainer = DescentTrainer(DescentConfig(steps=steps, **config or {}))
    vars(trainer).update(attributes)
    training = loop.TrainingLoop("descent", trainer, paths)

    def run_step(state, step):
        on_step(step)
        return StepRunner.run_step(training.runner, state, step)

    training.runner.run_step = run_step
    training.train_model()
    weights = open_model(paths.model).load_tensors()["point.x"]
    return weights.tobytes(), {path.name: path.read_bytes() for path in paths.history.iterdir()}


def read_trained(model):
    trained = open_model(model).card["trained"]
    return trained["kimg"], trained["score"]


def list_steps(paths):
    return [int(path.stem) for store in list_stores(paths.checkpoints) for path in store.list_paths()]


def score_by_step(scores):
    """Each state's score, looked up by its weights' first appearance."""
    remaining, known = iter(scores), {}

    def compute_score(state):
        key = np.asarray(state["x"]["weights"]).tobytes()
        return known[key] if key in known else known.setdefault(key, next(remaining))

    return compute_score


@pytest.fixture(scope="module")
def uninterrupted(make_run_paths):
    return train(make_run_paths(), 100)


def test_it_converges_and_keeps_a_history(uninterrupted):
    weights, files = uninterrupted
    np.testing.assert_allclose(np.frombuffer(weights, np.float32), [1, 2, 3], atol=0.05)
    rows = list(csv.DictReader(files["history.csv"].decode().splitlines()))
    assert [row["kimg"] for row in rows] == ["0.16", "0.32", "0.48", "0.64", "0.8", "0.96", "1"]
    assert float(rows[-1]["error"]) < float(rows[0]["error"]) / 10


def test_the_device_and_the_duration_are_logged_before_the_first_step(make_run_paths, caplog):
    caplog.set_level("INFO")
    logged, paths = [], make_run_paths()
    train(paths, 1, lambda _: logged.extend(caplog.messages))
    assert "training on cpu" in logged[0]
    assert "expected duration 0:00:00 for 0.01 kimg" in logged[1]
    assert open_model(paths.model).card["trained"]["precision"] in ("float32", "bfloat16")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_resumes_to_the_same_bytes(make_run_paths, uninterrupted, number):
    paths, steps = make_run_paths(), []
    with pytest.raises(KeyboardInterrupt):
        train(paths, 100, lambda step: step == 40 and os.kill(os.getpid(), number))
    assert not paths.history.exists()
    assert train(paths, 100, steps.append) == uninterrupted
    assert steps == list(range(41, 100))


def test_a_finished_run_can_be_extended_or_shortened(make_run_paths, uninterrupted):
    first, steps = make_run_paths(), []
    train(first, 70)
    train(make_run_paths(first.checkpoints), 130)
    assert train(make_run_paths(first.checkpoints), 100, steps.append) == uninterrupted
    assert steps == list(range(70, 100))
    assert 130 in list_steps(first)


def test_a_corrupt_checkpoint_falls_back_to_the_previous_one(make_run_paths, uninterrupted, monkeypatch):
    first, steps = make_run_paths(), []
    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", -1)
        train(first, 20)
    older, newest = sorted(first.checkpoints.glob("*/*.safetensors"))
    data = newest.read_bytes()
    newest.write_bytes(data[:-6] + bytes([data[-6] ^ 1]) + data[-5:])
    assert train(make_run_paths(first.checkpoints), 100, steps.append) == uninterrupted
    assert steps[0] == int(older.stem) == 19


def test_a_non_finite_run_stops_and_saves_nothing(make_run_paths):
    first = make_run_paths()
    train(first, 20)
    with pytest.raises(UserError, match=r"by step 32.*Lower `learning_rate`"):
        train(make_run_paths(first.checkpoints), 100, goal=np.full(3, np.nan, np.float32))
    assert list_steps(first) == [20]


def test_the_best_state_survives_a_resume(make_run_paths):
    compute_score = score_by_step([5, 1, 7, 3, 4])  # at steps 512, 1024, 1100 (an end), 1536 and 1600
    first = make_run_paths()
    train(first, 1100, compute_score=compute_score)
    train(second := make_run_paths(first.checkpoints), 1600, compute_score=compute_score)
    assert [read_trained(second.model), read_trained(second.model / "best")] == [(16, 4), (10.24, 1)]
    expected, _ = train(make_run_paths(), 1024)
    assert open_model(second.model / "best").load_tensors()["point.x"].tobytes() == expected


def test_extending_a_run_never_worsens_its_best_model(make_run_paths):
    compute_score, first = score_by_step([4.57, 4.8, 4.93]), make_run_paths()
    for steps in (10, 20, 30):
        train(paths := make_run_paths(first.checkpoints), steps, compute_score=compute_score)
        assert read_trained(paths.model / "best") == (0.1, 4.57)


def test_a_monitoring_setting_restarts_nothing_and_rescores_the_best_state(make_run_paths):
    first, steps = make_run_paths(), []
    train(first, 10, compute_score=lambda state: 1.0)
    second = make_run_paths(first.checkpoints)
    train(second, 20, steps.append, {"score_scale": 9}, compute_score=score_by_step([9.0, 8.0]))
    assert steps == list(range(10, 20))
    assert read_trained(second.model / "best") == (0.2, 8.0)


def test_early_stopping_skips_to_the_next_phase_and_counts_only_trained_images(make_run_paths):
    compute_score, steps = score_by_step([3, 4, 2, 5]), []  # at steps 512, 1024, 3584 and 4096
    paths = make_run_paths()
    train(paths, 9000, steps.append, compute_score=compute_score, patience=1, phase_starts=[3500])
    assert steps == [*range(1024), *range(3500, 4096)]
    assert read_trained(paths.model) == ((1024 + 84) / 100, 2)


def test_a_restart_says_what_changed_and_keeps_the_old_checkpoints(make_run_paths, caplog):
    first, logged = make_run_paths(), []
    train(first, 20)
    train(make_run_paths(first.checkpoints), 1, lambda _: logged.append(caplog.text), {"learning_rate": 0.2})
    assert "restarting from step 0" in logged[0]
    assert "at step 20: learning_rate (was 0.1, is 0.2). The old checkpoints are kept" in logged[0]
    assert sorted(list_steps(first)) == [1, 20]


def test_snapshots_are_never_pruned(make_run_paths, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    train(paths := make_run_paths(), 12, config={"snapshot_kimg": 0.035})
    assert list_steps(paths) == [4, 7, 10, 11, 12]


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_logging_failure_does_not_stop_training(make_run_paths, uninterrupted, monkeypatch, caplog):
    def fill_disk(step):
        if step == 20:
            monkeypatch.setattr(RecordWriter, "write", raise_disk_full)

    assert train(make_run_paths(), 100, fill_disk) == uninterrupted
    assert caplog.text.count("Progress could not be logged") == 1


def test_a_checkpoint_failure_is_an_error_that_keeps_earlier_checkpoints(make_run_paths, uninterrupted, monkeypatch):
    paths = make_run_paths()
    with monkeypatch.context() as patch, pytest.raises(UserError, match=r"No space left.*Earlier checkpoints"):
        patch.setattr(loop, "CHECKPOINT_SECONDS", -1)
        train(paths, 100, lambda step: step == 5 and patch.setattr(Path, "write_bytes", raise_disk_full))
    assert list_steps(paths) == [4, 5]
    assert train(paths, 100) == uninterrupted


def test_the_status_file_has_the_progress(make_run_paths):
    train(paths := make_run_paths(), 32)
    [store] = list_stores(paths.checkpoints)
    status = json.loads((store.directory / "status.json").read_bytes())
    assert (status["kimg"], status["total_kimg"], status["seconds_left"]) == (0.32, 0.32, 0)
    assert [row["kimg"] for row in status["history"]] == [0.16, 0.32]
