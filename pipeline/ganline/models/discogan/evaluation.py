"""Evaluation of a DiscoGAN."""

from pathlib import Path

from ganline.metrics.evaluation import Evaluation
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.discogan.config import DiscoGANConfig
from ganline.models.discogan.inference import DiscoGAN
from ganline.models.two_domain.evaluation import evaluate_two_domain_model


def evaluate_model(model_directory: Path, config: DiscoGANConfig, evaluate_config: EvaluateConfig) -> Evaluation:
    return evaluate_two_domain_model(DiscoGAN(model_directory, precision="float32"), config, evaluate_config)
