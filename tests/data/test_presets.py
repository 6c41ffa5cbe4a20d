import pytest

from ganline.config.params import get_runs, read_params, validate_config
from ganline.data.cropping.config import DatasetConfig
from ganline.data.smoothing.config import EdgesConfig
from ganline.data.sources.config import FetchConfig
from tests.data.factories import ROOT


@pytest.fixture(scope="module")
def paper():
    params = read_params(ROOT / "presets" / "paper.yaml")
    models = {"fetch": FetchConfig, "datasets": DatasetConfig, "edges": EdgesConfig}
    return {
        section: {name: validate_config(model, values) for name, values in get_runs(params, section).items()}
        for section, model in models.items()
    }


def test_the_paper_preset_fetches_all_that_may_be_fetched(paper):
    fetched = {f"data/raw/{name}" for name in paper["fetch"]}
    supplied = [settings.layout for settings in paper["datasets"].values() if str(settings.path) not in fetched]
    assert sorted(supplied) == ["ckplus"] + ["film"] * 4


def test_the_paper_preset_smooths_each_video_dataset(paper):
    video_datasets = {f"data/sets/{name}" for name, settings in paper["datasets"].items() if settings.layout == "film"}
    assert {str(settings.dataset) for settings in paper["edges"].values()} == video_datasets
