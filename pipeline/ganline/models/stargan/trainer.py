"""Selects the trainer of a `stargan` run."""

from ganline.models.stargan.config import StarGANConfig
from ganline.models.stargan.cycle_trainer import CycleTrainer
from ganline.models.stargan.diffusion_trainer import DiffusionTrainer
from ganline.training.trainer import Trainer


def create_trainer(config: StarGANConfig) -> Trainer:
    return (DiffusionTrainer if config.recipe == "diffusion" else CycleTrainer)(config.resolve())
