"""The keys that every run under `baselines` has, and the options of stylizing an image."""

from typing import ClassVar

from pydantic import Field

from ganline.config.errors import UserError
from ganline.config.fields import DatasetPath, WeightsRef
from ganline.config.inputs import Inputs
from ganline.config.params import BaseConfig
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.metrics.splits import require_evaluation_images
from ganline.training.config import ModelConfig

FIGURE_IMAGE_COUNT = 8


def list_translation_evaluation_weights(config: EvaluateConfig) -> list[WeightsRef]:
    """The pretrained networks of `evaluate_stylizer` and `evaluate_expressions`."""
    needs_dinov2 = config.dinov2 and config.network != "dinov2-small"
    return config.list_pretrained_weights() + [WeightsRef("dinov2-small", config.dinov2_weights)] * needs_dinov2


class BaselineConfig(ModelConfig):
    kind: str = Field(description="The kind of model.")
    source: DatasetPath = Field(description="A dataset of the images to translate, such as photographs.")
    target: DatasetPath = Field(description="A dataset in the target style.")

    min_size: ClassVar[int]

    def validate_inputs(self, inputs: Inputs) -> None:
        for name in ("source", "target"):
            if inputs[name].size < self.min_size:
                raise UserError(
                    f"{self.kind} needs a size of at least {self.min_size}; {getattr(self, name)} has size "
                    f"{inputs[name].size}. Change the dataset's `size`."
                )

    def validate_evaluation(self, inputs: Inputs) -> None:
        require_evaluation_images(inputs["source"], is_input=True)
        require_evaluation_images(inputs["target"])

    def list_evaluation_weights(self, evaluate_config: EvaluateConfig) -> list[WeightsRef]:
        return list_translation_evaluation_weights(evaluate_config)


class StylizeConfig(BaseConfig):
    keep_colours: bool = Field(
        False, description="Take only the luminance from the model, and keep the input's hue and chroma."
    )
    strength: float = Field(
        1, ge=0, le=2, description="0 gives the input and 1 the model's result. Values up to 2 extrapolate."
    )
    scale: float | None = Field(
        None,
        gt=0,
        le=4,
        description="Factor by which an image is resized for the model; smaller values give bolder strokes. "
        "The result keeps the input's size. Default: chosen from the size of the training images.",
    )
    temporal_filter: bool | None = Field(
        None,
        description="Hold the static regions of a video steady. Default: on, except with the paper's CartoonGAN "
        "generator.",
    )
