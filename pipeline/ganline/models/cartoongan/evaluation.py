"""Evaluation of a CartoonGAN."""

from pathlib import Path

from ganline.metrics.evaluation import Evaluation
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.cartoongan.config import CartoonGANConfig
from ganline.models.cartoongan.inference import CartoonGAN
from ganline.models.translation.evaluation import evaluate_stylizer


def evaluate_model(model_directory: Path, config: CartoonGANConfig, evaluate_config: EvaluateConfig) -> Evaluation:
    model = CartoonGAN(model_directory, precision="float32")
    return evaluate_stylizer(model, config.photos, config.cartoons, evaluate_config)
