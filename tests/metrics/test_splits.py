import numpy as np
import pytest
import yaml

from ganline.config.errors import UserError
from ganline.io.dataset import Row, write_dataset
from ganline.io.images import encode_png
from ganline.metrics.splits import list_evaluable_classes, select_input_split
from ganline.project.validation import validate_params
from tests.helpers import ROOT


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"train": 9, "validation": 2, "test": 2}, "test"),
        ({"train": 9, "validation": 2}, "validation"),
        ({"train": 9, "validation": 2, "test": 1}, "validation"),
        ({"train": 9, "test": 1}, "train"),
    ],
)
def test_inputs_come_from_a_held_out_split(counts, expected):
    assert select_input_split({("", split): count for split, count in counts.items()}) == expected


def test_a_class_without_enough_reference_images_is_omitted():
    counts = {("a", "train"): 2, ("b", "train"): 2, ("c", "train"): 1, ("c", "test"): 5}
    assert list_evaluable_classes(counts, "set") == ["a", "b"]


@pytest.fixture
def validate_run(tmp_path, monkeypatch):
    """Validate a project with one run, whose dataset has the given number of images by (label, split)."""
    monkeypatch.chdir(tmp_path)

    def validate(section, counts):
        image = encode_png(np.zeros((16, 16, 3), np.uint8))
        rows = [Row(f"{key}{index}", image, *key) for key, count in counts.items() for index in range(count)]
        write_dataset(tmp_path / "images", rows, size=16, channels=3, provenance={})
        params = yaml.safe_load((ROOT / "presets/sample.yaml").read_text())
        (run,) = params[section].values()
        params = {key: value if key in ("runtime", "evaluate") else {} for key, value in params.items()}
        params[section] = {"run": run | {"dataset": "images"}}
        (tmp_path / "params.yaml").write_text(yaml.safe_dump(params))
        return validate_params(params)

    return validate


def test_validation_rejects_held_out_images_of_one_class(validate_run):
    with pytest.raises(UserError, match=r"images has too few images to evaluate \(`test` split: a: 3, b: 0\)"):
        validate_run("stargan", {("a", "train"): 4, ("b", "train"): 4, ("a", "test"): 3})


def test_validation_accepts_enough_held_out_images(validate_run):
    counts = {(label, split): 2 for label in "ab" for split in ("train", "validation")}
    assert [run.name for run in validate_run("stargan", counts).runs] == ["run"]


def test_validation_rejects_a_reference_of_one_image(validate_run):
    with pytest.raises(UserError, match="too few images to evaluate: 1"):
        validate_run("stylegan2", {("", "train"): 1})
