"""What tests of several packages share."""

from pathlib import Path

from ganline.models.registry import list_model_specs

ROOT = Path(__file__).parents[1]


def create_trainer(config):
    return get_spec(config).create_trainer(config)


def get_spec(config):
    return next(spec for spec in list_model_specs() if isinstance(config, spec.config_class))


def train_model(config, paths):
    from ganline.training.loop import TrainingLoop

    TrainingLoop(get_spec(config).kind, create_trainer(config), paths).train_model()
