import os
from pathlib import Path

import numpy as np
import pytest

from ganline.faces import models
from ganline.io.dataset import Row, write_dataset
from ganline.io.images import encode_png, resize_image
from ganline.models.stylegan2.nvidia_import import import_pickle
from ganline.training.run import RunPaths

os.environ["DVC_NO_ANALYTICS"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

ORACLE = Path(__file__).parent / "oracle"


@pytest.fixture(scope="session")
def oracle_model(tmp_path_factory):
    """A small StyleGAN2 with random weights, imported from NVIDIA's format."""
    directory = tmp_path_factory.mktemp("oracle") / "model"
    import_pickle(ORACLE / "rgb32.pkl", directory)
    return directory


@pytest.fixture(scope="session")
def make_dataset(tmp_path_factory):
    """Make a dataset of smooth random images. With classes, each has its own brightness."""

    def make(size=16, count=24, channels=3, classes=("",), seed=0):
        random = np.random.default_rng(seed)
        rows = []
        for number in range(count):
            label = number % len(classes)
            pixels = resize_image(random.integers(0, 128, (4, 4, channels), np.uint8), size, size)
            pixels = pixels // 2 + np.uint8(120 * label // len(classes))
            split = "test" if number >= count * 3 // 4 else "train"
            rows.append(Row(f"p{number:03d}", encode_png(pixels), classes[label], split, licence="CC0"))
        directory = tmp_path_factory.mktemp("set") / "set"
        return write_dataset(directory, rows, size=size, channels=channels, provenance={"faces": None}).directory

    return make


@pytest.fixture(scope="session")
def make_run_paths(tmp_path_factory):
    """Fresh output directories for a training run, with checkpoints of its own unless some are given."""

    def make(checkpoints=None):
        directory = tmp_path_factory.mktemp("run")
        return RunPaths(directory / "model", directory / "history", checkpoints or directory / "checkpoints")

    return make


@pytest.fixture
def dlib_model():
    model = models.MODELS["dlib"]
    if not (os.environ.get(model.variable) or model.installed.exists()):
        pytest.skip(f"needs dlib's landmarks: install libdlib-data, or set {model.variable}")
