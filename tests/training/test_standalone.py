"""Training from source files, without a project."""

import numpy as np
import pytest
from PIL import Image

from ganline.config.errors import UserError
from ganline.models.stargan.config import StarGANConfig
from ganline.project.checkpoints import export_checkpoint
from ganline.project.standalone import train_model
from ganline.training.duration import select_length
from ganline.training.runner import StepRunner
from tests.helpers import create_trainer

TINY = {"width": 2, "blocks": 1, "batch": 2, "score_samples": 0, "decay": 0}


@pytest.fixture
def source(tmp_path):
    for index in range(6):
        (tmp_path / "faces" / "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(index).integers(0, 256, (20, 24, 3), np.uint8)
        Image.fromarray(pixels).save(tmp_path / "faces" / "ab"[index % 2] / f"{index}.png")
    return str(tmp_path / "faces")


def test_minutes_select_a_length_once_and_the_run_resumes(source, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    seconds_per_step = iter([1e4, 1, 1e3])  # the timing, the expected duration, and a slower machine
    monkeypatch.setattr(
        StepRunner, "estimate_seconds", lambda self, *_: self.trainer.step_count * next(seconds_per_step)
    )
    first = train_model("stargan", source, tmp_path / "first", size=16, minutes=1000, **TINY)
    assert "1000 minutes allow 0.01 kimg" in caplog.text
    assert first.classes == ["a", "b"]
    settings = first.model.card["settings"]
    assert (settings["kimg"], settings["recipe"], settings["learning_rate"]) == (0.01, "short", 0.001)

    checkpoints = tmp_path / "first.checkpoints"
    second = train_model("stargan", source, tmp_path / "second", size=16, minutes=1000, checkpoints=checkpoints, **TINY)
    assert "resuming from step 5 of 5" in caplog.text
    assert second.model.digest == first.model.digest
    assert export_checkpoint(str(checkpoints), tmp_path / "exported") == 5


@pytest.mark.parametrize(("slowdown", "expected"), [(1, {"kimg": 850}), (10, {"kimg": 850, "recipe": "short"})])
def test_wider_networks_are_selected_only_if_they_get_a_long_run(make_dataset, monkeypatch, slowdown, expected):
    def estimate_seconds(runner, _):
        trainer = runner.trainer
        return trainer.config.kimg * (slowdown if trainer.config.recipe == "long" else 1)

    monkeypatch.setattr(StepRunner, "estimate_seconds", estimate_seconds)
    values = {"dataset": make_dataset(classes=("a", "b")), "score_samples": 0, "blocks": 1}
    assert select_length(lambda **length: create_trainer(StarGANConfig(**values, **length)), 1000) == expected


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        ("stylegan", {}, "Did you mean stylegan2"),
        ("cartoongan", {}, "cartoongan takes 2: photos, cartoons"),
        ("stylegan2", {"minutes": 1, "kimg": 1}, "`kimg` left out"),
        ("stylegan2", {"kimgs": 1}, "Did you mean kimg"),
        ("stylegan2", {"size": 20}, "needs a power of two"),
    ],
)
def test_bad_arguments_are_named(source, tmp_path, kind, arguments, message):
    with pytest.raises(UserError, match=message):
        train_model(kind, source, tmp_path / "model", **arguments)
