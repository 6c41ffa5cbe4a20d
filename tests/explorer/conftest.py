"""A project with one model of each capability, a finished run and a running one."""

import shutil

import numpy as np
import pytest

from ganline.io.images import encode_png
from ganline.io.model_store import open_model
from ganline.models.stylegan2.nvidia_import import import_pickle
from ganline.training.checkpoint_store import CheckpointStore, RunIdentity
from ganline.training.checkpoints import Checkpoint, ExportedModel, ModelMetadata
from ganline.training.history import History
from ganline.training.monitor import TrainingMonitor
from tests.helpers import ROOT


def save_snapshots(store, model_directory):
    """At steps 10 and 20, with different weights. Step 20 has those of the model."""
    model = open_model(model_directory)
    metadata = ModelMetadata("stylegan2", model.architecture, model.card["settings"], {}, [])
    for step, factor in ((10, 0.5), (20, 1)):
        tensors = {name: factor * tensor for name, tensor in model.load_tensors().items()}
        store.save(Checkpoint({"weights": np.zeros(1)}, step), ExportedModel(metadata, tensors, {}), True)


@pytest.fixture(scope="session")
def project_directory(tmp_path_factory, oracle_model):
    directory = tmp_path_factory.mktemp("explorer")
    shutil.copytree(oracle_model, directory / "models/stylegan2/faces")
    import_pickle(
        ROOT / "tests/oracle/conditional16.pkl", directory / "models/stylegan2/pets", classes=["cat", "dog", "owl"]
    )
    for kind in ("cartoongan", "stargan"):
        shutil.copytree(ROOT / "tests/stored/1" / kind, directory / "models" / kind / "tiny")
    card_path = directory / "models/stargan/tiny/card.json"
    card_path.write_text(card_path.read_text().replace('"b"', '"<b>it\'s"'))

    history = History([{"kimg": 0.5, "loss": 2.0}, {"kimg": 1.0, "loss": 1.5, "score": 9.0}])
    preview = np.random.default_rng(0).integers(0, 256, (16, 64, 3), np.uint8)
    (history_directory := directory / "results/history/stargan/<i>done").mkdir(parents=True)
    history.write_csv(history_directory / "history.csv")
    (history_directory / "progress.png").write_bytes(encode_png(preview))

    identity = RunIdentity("code", {}, {})
    store = CheckpointStore(directory / ".checkpoints/stylegan2/live" / identity.key)
    with store.lock(identity):
        save_snapshots(store, oracle_model)
        monitor = TrainingMonitor("live", store.directory, 0, 4000)
        monitor.write_status(1000, history, preview)
        monitor.close()
        yield directory


@pytest.fixture(autouse=True)
def enter_project(project_directory, monkeypatch):
    monkeypatch.chdir(project_directory)
