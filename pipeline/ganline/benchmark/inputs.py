"""A trainer for a model's benchmark case, on random images and random frozen networks."""

import pkgutil
from pathlib import Path
from typing import Any

import numpy as np

from ganline.benchmark.random_weights import write_random_weights
from ganline.config.fields import NONE_PATH, Input, LocalWeights, find_markers
from ganline.config.params import validate_config
from ganline.io.dataset import Row, write_dataset
from ganline.io.images import encode_png, resize_image
from ganline.models.registry import list_benchmarks
from ganline.training.checkpoints import ExportedModel
from ganline.training.trainer import Trainer

IMAGES_PER_CLASS = 24
CLASS_NAMES = "abcdef"


def _write_random_dataset(directory: Path, size: int, is_labelled: bool) -> None:
    rng = np.random.default_rng(list(directory.name.encode()))
    rows = (
        Row(
            str(index),
            encode_png(resize_image(rng.integers(0, 256, (8, 8, 3), np.uint8), size, size)),
            CLASS_NAMES[index % len(CLASS_NAMES)] * is_labelled,
        )
        for index in range(IMAGES_PER_CLASS * (len(CLASS_NAMES) if is_labelled else 1))
    )
    write_dataset(directory, rows, size=size, channels=3, provenance={})


def _save_untrained_model(kind: str, trainer: Trainer, directory: Path) -> None:
    ExportedModel(trainer.get_metadata(kind), trainer.export_weights(trainer.init_state()), {}).save(directory)


def create_benchmark_trainer(
    case_name: str, directory: Path, *, is_tiny: bool, precision: str, size: int | None = None
) -> Trainer:
    """Write the inputs of a benchmark case, and return its trainer. Equal arguments give equal inputs.

    Args:
        case_name: A key of `list_benchmarks()`.
        directory: Receives the inputs, and must outlive the trainer.
        is_tiny: Use the case's tiny size and settings.
        precision: The run's `precision` setting.
        size: Replaces the case's image size.
    """
    spec, case = list_benchmarks()[case_name]
    size = size or (case.tiny_size if is_tiny else case.size)
    values: dict[str, Any] = {**case.settings, **(case.tiny_settings if is_tiny else {}), "precision": precision}
    if "score_samples" in spec.config_class.model_fields:
        values["score_samples"] = 0
    models = {name: directory / name for name in case.input_models}
    for name, parent_name in case.input_models.items():
        options: dict[str, Any] = {"is_tiny": is_tiny, "precision": precision, "size": size}
        parent = create_benchmark_trainer(parent_name, directory / f"{name}-inputs", **options)
        _save_untrained_model(list_benchmarks()[parent_name][0].kind, parent, models[name])
    for name, marker in find_markers(spec.config_class, Input).items():
        if name in case.input_builders:
            pkgutil.resolve_name(case.input_builders[name])(models, directory / name)
        elif marker.type == "dataset" and name not in values:
            _write_random_dataset(directory / name, size, marker.layout == "labelled")
        values.setdefault(name, directory / name if (directory / name).exists() else NONE_PATH)
    values |= {name: directory / f"{name}.safetensors" for name in find_markers(spec.config_class, LocalWeights)}
    config = validate_config(spec.config_class, values)
    for ref in config.list_pretrained_weights():
        assert ref.path, f"{spec.kind} has no setting for a local file of {ref.name}"
        write_random_weights(ref.name, ref.path)
    return spec.create_trainer(config)
