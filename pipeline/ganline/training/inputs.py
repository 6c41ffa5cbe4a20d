"""Describing datasets and models on disk, for `RunConfig.validate_inputs`."""

import hashlib
from collections import Counter
from pathlib import Path

from ganline.config.fields import Input, find_markers
from ganline.config.inputs import DatasetInfo, Inputs, ModelInfo
from ganline.config.params import BaseConfig
from ganline.io.dataset import Dataset
from ganline.io.model_store import open_model


def describe_dataset(path: Path) -> DatasetInfo:
    dataset = Dataset(path)
    return DatasetInfo(
        path,
        dataset.size,
        dataset.channels,
        dataset.classes,
        image_source=hashlib.sha256(repr(dataset.read_column("id")).encode()).hexdigest(),
        count_images=lambda: Counter(zip(dataset.read_column("label"), dataset.read_column("split"), strict=True)),
        generator=dataset.card["made"].get("generator_sha256"),
    )


def describe_model(path: Path) -> ModelInfo:
    model = open_model(path)
    generators = (source["made"].get("generator_sha256") for source in model.card["data"].values() if "made" in source)
    return ModelInfo(path, model.card["kind"], model.architecture, model.digest, next(filter(None, generators), None))


def describe_inputs(config: BaseConfig) -> Inputs:
    """Every dataset and model that `config` names."""
    describers = {"dataset": describe_dataset, "model": describe_model}
    return {
        name: describers[marker.type](path)
        for name, marker in find_markers(type(config), Input).items()
        if marker.type in describers and (path := getattr(config, name))
    }
