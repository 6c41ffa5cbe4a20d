"""CycleGAN and DiscoGAN between two classes of one dataset."""

import json
from pathlib import Path

import numpy as np
import pytest

from ganline.config.errors import UserError
from ganline.io.image_grid import save_png
from ganline.models.registry import get_model_spec
from ganline.project.sections import get_sections
from ganline.project.validation import validate_params
from tests.helpers import create_trainer

KINDS = ("cyclegan", "discogan")


@pytest.mark.parametrize("kind", KINDS)
def test_batches_hold_only_their_class_and_stay_grey(kind, make_dataset):
    dataset = make_dataset(32, channels=1, classes=("a", "b", "c"))  # a is below 64, and c from 80 up
    pair = {"source": dataset, "target": dataset, "source_class": "c", "target_class": "a"}
    trainer = create_trainer(get_model_spec(kind).config_class(width=2, batch=12, **pair))
    batch = trainer.get_batch(0)
    assert batch["source"].min() >= 80 > batch["target"].max()
    assert batch["source"].shape == (12, 32, 32, 1) and trainer.architecture["generator"]["channels"] == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"target_class": "hapy"}, r"`target_class`: data/sets/faces has no class 'hapy'.*happy"),
        ({"source_class": "rare"}, r"`source_class`: class 'rare' has too few images in the `train` split.*: 1,"),
        ({"target_class": None}, "both `source_class` and `target_class`"),
        ({"target_class": "neutral"}, "are both 'neutral'"),
        ({"target": "data/sets/copy"}, "must name one dataset"),
        ({"target": "data/sets/unlabelled"}, "no class 'happy'. It has no classes"),
    ],
)
def test_check_names_an_invalid_class(kind, changes, message, source_directory, monkeypatch):
    monkeypatch.chdir(source_directory)
    faces = {"path": "faces", "layout": "labelled", "size": 32, "holdout": 0}
    run = {"kind": kind, "source": "data/sets/faces", "target": "data/sets/faces"}
    params = {name: {} for name in (*get_sections(), "evaluate")} | {
        "datasets": {"faces": faces, "copy": faces, "unlabelled": faces | {"layout": "images"}},
        "baselines": {"pair": run | {"source_class": "neutral", "target_class": "happy"}},
    }
    Path("params.yaml").write_text(json.dumps(params))
    validate_params(params)
    params["baselines"]["pair"] |= changes
    with pytest.raises(UserError, match=rf"baselines\.pair: .*{message}"):
        validate_params(params)


def test_check_knows_the_classes_of_fer2013_before_it_is_fetched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = {"kind": "discogan", "source": "data/sets/fer", "target": "data/sets/fer", "source_class": "sad"}
    dataset = {"path": "data/raw/fer", "layout": "fer2013", "size": 48, "classes": ["sadness", "happiness"]}
    params = {name: {} for name in (*get_sections(), "evaluate")} | {
        "fetch": {"fer": {"source": "kaggle", "dataset": "owner/fer"}},
        "datasets": {"fer": dataset},
    }
    Path("params.yaml").write_text(json.dumps(params))
    validate_params(params | {"baselines": {"pair": run | {"target_class": "happy"}}})
    with pytest.raises(UserError, match=r"no class 'happiness'.*happy"):
        validate_params(params | {"baselines": {"pair": run | {"target_class": "happiness"}}})


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    directory, random = tmp_path_factory.mktemp("project"), np.random.default_rng(0)
    for class_name, count in {"happy": 2, "neutral": 2, "rare": 1}.items():
        for index in range(count):
            save_png(directory / f"faces/{class_name}/{index}.png", random.integers(0, 256, (32, 32, 3), np.uint8))
    return directory
