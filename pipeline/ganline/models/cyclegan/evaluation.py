"""Evaluation of a CycleGAN."""

from pathlib import Path

from ganline.metrics.evaluation import Evaluation
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.cyclegan.config import CycleGANConfig
from ganline.models.cyclegan.inference import CycleGAN
from ganline.models.two_domain.evaluation import evaluate_two_domain_model


def evaluate_model(model_directory: Path, config: CycleGANConfig, evaluate_config: EvaluateConfig) -> Evaluation:
    return evaluate_two_domain_model(CycleGAN(model_directory, precision="float32"), config, evaluate_config)
