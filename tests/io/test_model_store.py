import json
import os
import pickle
import re
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

from ganline.config.errors import UserError
from ganline.io.model_store import open_model
from ganline.models.stylegan2.nvidia_import import import_pickle

PICKLE = Path(__file__).parents[1] / "oracle/rgb32.pkl"


def test_same_weights_give_same_bytes(oracle_model, tmp_path):
    import_pickle(PICKLE, tmp_path / "again")
    for name in ("card.json", "weights.safetensors"):
        assert (tmp_path / "again" / name).read_bytes() == (oracle_model / name).read_bytes()


def test_a_wrong_incomplete_or_newer_model_is_rejected(oracle_model, tmp_path):
    with pytest.raises(UserError, match="is a stylegan2 model, and a stargan model is needed"):
        open_model(oracle_model, "stargan")
    with pytest.raises(UserError, match="is not a model"):
        open_model(tmp_path, "stylegan2")
    copy = shutil.copytree(oracle_model, tmp_path / "copy")
    (copy / "weights.safetensors").unlink()
    with pytest.raises(UserError, match="is missing"):
        open_model(copy, "stylegan2").load_tensors()
    (copy / "card.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="format 2"):
        open_model(copy, "stylegan2")


def test_a_truncated_weights_file_is_rejected(oracle_model, tmp_path):
    copy = shutil.copytree(oracle_model, tmp_path / "copy")
    os.truncate(copy / "weights.safetensors", 5000)
    with pytest.raises(UserError, match="sha256 differs"):
        open_model(copy).load_tensors()


def test_edited_weights_load_with_the_digest_from_the_message(oracle_model, tmp_path):
    model = open_model(shutil.copytree(oracle_model, tmp_path / "copy"))
    tensors = model.load_tensors()
    tensors["generator.w_avg"][:] = 7
    safetensors.numpy.save_file(tensors, model.directory / "weights.safetensors")
    with pytest.raises(UserError, match="sha256 differs") as raised:
        model.load_tensors()
    assert "damaged" not in str(raised.value)
    digest = re.search(r"[0-9a-f]{64}", str(raised.value))[0]
    (model.directory / "card.json").write_text(json.dumps(model.card | {"sha256": digest}))
    assert (open_model(model.directory).load_tensors()["generator.w_avg"] == 7).all()


@pytest.mark.parametrize(("faces", "expected"), [(None, "unknown"), ("none", None), ("dlib", "dlib")])
def test_an_import_records_its_crop(tmp_path, faces, expected):
    import_pickle(PICKLE, tmp_path / "model", faces)
    model = open_model(tmp_path / "model")
    assert model.faces == expected
    model.card["data"]["dataset"] = {"made": {"faces": "anime"}}
    assert model.faces == "anime"


def test_a_global_in_a_pickle_is_never_called(tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "network.pkl").write_bytes(pickle.dumps({"G_ema": DirectoryCreator()}))
    with pytest.raises(UserError, match="is not a StyleGAN2 network"):
        import_pickle(tmp_path / "network.pkl", tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["network.pkl"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"", "not a pickle"), (PICKLE.read_bytes()[:200_000], "damaged")],
    ids=["empty", "truncated"],
)
def test_a_bad_pickle_leaves_no_model(tmp_path, content, reason):
    (tmp_path / "network.pkl").write_bytes(content)
    with pytest.raises(UserError, match=rf"network\.pkl is {reason}"):
        import_pickle(tmp_path / "network.pkl", tmp_path / "model")
    assert not (tmp_path / "model").exists()
