"""Evaluation of a two-domain model."""

from dataclasses import replace

import numpy as np

from ganline.io.images import convert_channels
from ganline.metrics.evaluation import Evaluation
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.translation.evaluation import evaluate_stylizer
from ganline.models.translation.expression_evaluation import evaluate_expressions
from ganline.models.two_domain.config import TwoDomainConfig
from ganline.models.two_domain.inference import TwoDomainStylizer


def evaluate_two_domain_model(
    model: TwoDomainStylizer, config: TwoDomainConfig, evaluate_config: EvaluateConfig
) -> Evaluation:
    if not config.target_class:
        return evaluate_stylizer(model, config.source, config.target, evaluate_config)

    def translate_images(pixels: np.ndarray, _target_class: str) -> np.ndarray:
        return np.stack([convert_channels(image, pixels.shape[3]) for image in model.cartoonize_images(pixels)])

    evaluation = evaluate_expressions(
        translate_images, config.source, [config.target_class], evaluate_config, config.source_class
    )
    return replace(evaluation, card=model.model.card)
