"""Checkpoints that release 0.1.0 wrote must export and resume in every later release. Never remake these files.

runs/weights.npz has that release's tensors, in order of name, at the checkpoint's step 2 and at step 4.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from ganline.config.errors import UserError
from ganline.io.model_store import open_model
from ganline.project import upgrade
from ganline.project.checkpoints import adopt_project_checkpoint, export_checkpoint, list_checkpoints
from ganline.project.sections import read_run
from ganline.training.run import get_project_run_paths
from tests.helpers import train_model

STORED = Path(__file__).with_name("1")
EXPECTED = np.load(STORED / "runs/weights.npz")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    shutil.copy(STORED / "runs/params.yaml", ".")
    shutil.copytree(STORED / "runs/checkpoints", ".checkpoints")
    for name in ("set", "smoothed"):
        shutil.copytree(STORED / "set", name)
    upgrade._update_params(pin_defaults=True)


def read_weights(directory):
    tensors = open_model(directory).load_tensors()
    return np.concatenate([tensors[name].ravel() for name in sorted(tensors)])


@pytest.mark.parametrize("kind", ["stylegan2", "cartoongan", "stargan"])
def test_it_exports_and_resumes(kind, caplog):
    assert export_checkpoint(f"{kind}.old", Path("exported")) == 2
    np.testing.assert_array_equal(read_weights("exported"), EXPECTED[f"{kind}_2"])

    assert adopt_project_checkpoint(f"{kind}.old") == 2
    caplog.set_level("INFO")
    train_model(read_run(kind, "old").config, paths := get_project_run_paths(kind, "old", Path(".checkpoints")))
    assert "resuming from step 2 of 4" in caplog.text
    # Another processor rounds differently, and Adam magnifies that where a gradient is near 0.
    error, update = (
        np.abs(weights - EXPECTED[f"{kind}_4"]).mean() for weights in (read_weights(paths.model), EXPECTED[f"{kind}_2"])
    )
    assert error < 0.05 * update
    assert open_model(paths.model).card["trained"]["adopted"] == [{"kimg": 0.004, "changes": ["the ganline release"]}]
    assert [entry.step for entry in list_checkpoints(f"{kind}.old")] == [4, 2, 2]

    export_checkpoint(f"{kind}.old", Path("latest"))
    assert open_model("latest").digest == open_model(paths.model).digest
    with pytest.raises(UserError, match="already has a checkpoint of its own"):
        adopt_project_checkpoint(f"{kind}.old")


def test_a_checkpoint_with_other_shapes_is_not_adopted():
    params = Path("params.yaml")
    params.write_text(params.read_text().replace('"width": 2', '"width": 4'))
    with pytest.raises(UserError, match="does not fit the run's current settings: d/mean has shape"):
        adopt_project_checkpoint("stargan.old")
