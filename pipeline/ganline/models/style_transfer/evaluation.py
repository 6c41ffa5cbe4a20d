"""Evaluation of a style transfer model, on at most `evaluation_samples` photos."""

from pathlib import Path

from ganline.metrics.evaluation import Evaluation
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.style_transfer.config import StyleTransferConfig
from ganline.models.style_transfer.inference import StyleTransfer
from ganline.models.translation.evaluation import evaluate_stylizer


def evaluate_model(model_directory: Path, config: StyleTransferConfig, evaluate_config: EvaluateConfig) -> Evaluation:
    model = StyleTransfer(model_directory, precision="float32")
    return evaluate_stylizer(model, config.source, config.target, evaluate_config, config.evaluation_samples)
