import json

import numpy as np
import pandas as pd
import pytest

from ganline.config.errors import UserError
from ganline.io import dataset as dataset_module
from ganline.io.dataset import Dataset, Row, assign_split, write_dataset
from ganline.io.images import encode_png

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), np.uint8)


def write_test_dataset(directory):
    rows = (Row(f"é {n}", encode_png(p), "ab"[n // 20], assign_split(str(n), 0.3)) for n, p in enumerate(PIXELS))
    return write_dataset(directory, rows, size=8, channels=3, provenance={})


def test_images_round_trip_across_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset_module, "GROUP_BYTES", 1000)
    monkeypatch.setattr(dataset_module, "GROUPS_PER_SHARD", 3)
    written = write_test_dataset(tmp_path / "set")
    assert len(written.shards) > 1
    images = written.read()
    np.testing.assert_array_equal(images.pixels, PIXELS)
    assert images.labels.tolist() == [0] * 20 + [1] * 20
    assert pd.read_parquet(tmp_path / "set")["id"].tolist() == images.ids


def test_same_rows_give_same_bytes(tmp_path):
    assert write_test_dataset(tmp_path / "a").compute_digest() == write_test_dataset(tmp_path / "b").compute_digest()


def test_splits_partition_dataset_and_limit_samples_all_classes(tmp_path):
    written = write_test_dataset(tmp_path / "set")
    assert sorted(written.select_indices("train") + written.select_indices("test")) == list(range(40))
    assert set(written.read(limit=12).labels) == {0, 1}
    with pytest.raises(UserError, match="no images in its `validation` split"):
        written.read("validation")


def test_a_failure_leaves_nothing_behind(tmp_path):
    def rows():
        yield Row("a", encode_png(PIXELS[0]))
        raise UserError("the source broke")

    for source in (rows(), []):
        with pytest.raises(UserError):
            write_dataset(tmp_path / "set", source, size=8, channels=3, provenance={})
        assert list(tmp_path.iterdir()) == []


def test_non_empty_directory_is_not_overwritten(tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    with pytest.raises(UserError, match="never overwritten"):
        write_test_dataset(tmp_path)
    assert (tmp_path / "mine.txt").read_text() == "keep"


def test_damaged_and_newer_datasets_are_reported(tmp_path):
    written = write_test_dataset(tmp_path / "set")
    written.shards[0].write_bytes(written.shards[0].read_bytes()[:-20])
    with pytest.raises(UserError, match="is damaged"):
        Dataset(written.directory)
    written.shards[0].unlink()
    with pytest.raises(UserError, match="has 0 of its 40 images"):
        Dataset(written.directory)
    (written.directory / "_set.json").write_text(json.dumps(written.card | {"format": 99}))
    with pytest.raises(UserError, match="format 99"):
        Dataset(written.directory)
