"""Settings of the `evaluate` section, which all models share so that their metrics can be compared."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveFloat

from ganline.config.fields import LocalWeights, WeightsRef
from ganline.metrics.config import MetricProtocol
from ganline.nn.pretrained.weights import VGG16File


class EvaluateConfig(MetricProtocol):
    samples: int = Field(
        50_000,
        ge=2,
        description="Maximum number of images on each side of a metric. From 50,000, StyleGAN2's reference is "
        "the whole dataset.",
    )
    path_length: bool = Field(True, description="Measure StyleGAN2's perceptual path length, which needs VGG16.")
    vgg_weights: VGG16File = None
    dinov2: bool = Field(True, description="Also measure a translation's distance to its target with `dinov2-small`.")
    dinov2_weights: Annotated[Path | None, LocalWeights()] = Field(
        None, description="A local DINOv2-small for that distance, in place of the download."
    )
    classifier_kimg: PositiveFloat = Field(
        100, description="Training length, in thousands of images, of the classifier that evaluates a StarGAN."
    )

    def list_pretrained_weights(self) -> list[WeightsRef]:
        """The networks that every model's evaluation needs."""
        return [WeightsRef(self.network, self.weights)]
