import subprocess
import sys

import pytest

from ganline.data.credits import read_credits
from ganline.io.dataset import Dataset
from tests.data.factories import ROOT, crop_source, read_files


@pytest.fixture(autouse=True)
def project_directory(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.mark.parametrize(
    ("name", "count", "layout", "image_count"),
    [
        ("faces", 6, "images", 6),
        ("expressions", 3, "labelled", 12),
        ("photos", None, "images", 64),
        ("film", None, "film", 64),
    ],
)
def test_sample_is_deterministic_and_has_credits(fetch_raw, name, count, layout, image_count):
    raw = fetch_raw(source="sample", name=name, count=count)
    assert read_files(fetch_raw("again", source="sample", name=name, count=count)) == read_files(raw)
    assert len(read_files(raw)) == 2
    result = crop_source(raw, layout=layout)
    assert len(result.rows) == image_count and not result.skipped
    assert all(row.licence and row.owner and row.origin for row in result.rows)


def test_each_person_has_every_expression_in_one_split(fetch_raw):
    result = crop_source(fetch_raw(source="sample", name="expressions", count=8), layout="labelled", holdout=0.5)
    assert list(result.counts["classes"]) == ["angry", "happy", "neutral", "surprised"]
    assert len({(row.id[-5:], row.split) for row in result.rows}) == 8
    assert set(result.counts["splits"]) == {"train", "test"}


def test_every_bundled_image_has_a_credit_and_is_under_one_megabyte():
    for directory in (ROOT / "data/sample/photos", ROOT / "data/sample/cartoon"):
        files = {name: data for name, data in read_files(directory).items() if name != "credits.csv"}
        assert set(files) == set(read_credits(directory / "credits.csv", "credits.csv")) - {"*"}
        assert max(map(len, files.values())) < 1e6


def test_bundled_assets_are_small():
    assert sum(map(len, read_files(ROOT / "data" / "sample").values())) < 10e6


def test_the_three_stages_run_from_params(tmp_path):
    (tmp_path / "params.yaml").write_text(
        "fetch: {a: {source: sample, name: faces, count: 4}}\n"
        "datasets: {a: {path: data/raw/a, size: 32}}\n"
        "edges: {a: {dataset: data/sets/a}}\n"
    )
    environment = {"PYTHONPATH": f"{ROOT}:{ROOT / 'pipeline'}"}
    for stage in ("fetch", "crop", "smooth_edges"):
        command = [sys.executable, "-m", f"stages.{stage}", "a"]
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert process.returncode == 0
        assert len(process.stderr.splitlines()) == (stage == "crop")  # its summary
    assert len(Dataset(tmp_path / "data/edges/a")) == 4
    assert set(read_files(tmp_path / "results/data/a")) == {"sheet.png", "counts.json", "skipped.csv"}
