"""StarGAN's evaluator."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ganline.metrics.evaluation import Evaluation
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.stargan.config import StarGANConfig
from ganline.models.stargan.inference import StarGAN
from ganline.models.translation.expression_evaluation import evaluate_expressions


def evaluate_model(model_directory: Path, config: StarGANConfig, evaluate_config: EvaluateConfig) -> Evaluation:
    model = StarGAN(model_directory)
    evaluation = evaluate_expressions(
        lambda faces, name: np.stack(list(model.express(faces, name))), config.dataset, model.classes, evaluate_config
    )
    return replace(evaluation, card=model.model.card)
