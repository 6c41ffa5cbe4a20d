"""The config of a `style_transfer` run under `baselines`. The weights are those of Johnson's neural-style."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from ganline.config.fields import Monitoring, WeightsRef
from ganline.config.inputs import Inputs
from ganline.models.translation.config import FIGURE_IMAGE_COUNT, BaselineConfig
from ganline.nn.pretrained.weights import WeightsFile

MIN_SIZE = 16  # one position at conv5_1


class StyleTransferConfig(BaselineConfig):
    kind: Literal["style_transfer"] = Field("style_transfer", description="Selects neural style transfer.")
    style_samples: PositiveInt | None = Field(
        None, description="Number of target images whose Gram matrices are averaged. Default: all of them."
    )
    batch: PositiveInt = Field(1, description="Target images per step of that average.")
    steps: Annotated[PositiveInt, Monitoring()] = Field(1000, description="L-BFGS iterations for each image.")
    content_weight: Annotated[NonNegativeFloat, Monitoring()] = Field(
        5, description="Weight of the content loss at relu4_2."
    )
    style_weight: Annotated[NonNegativeFloat, Monitoring()] = Field(
        100, description="Weight of the Gram loss at each of relu1_1 to relu5_1."
    )
    variation_weight: Annotated[NonNegativeFloat, Monitoring()] = Field(
        1e-3, description="Weight of the total variation loss."
    )
    evaluation_samples: Annotated[int, Monitoring()] = Field(
        16,
        ge=FIGURE_IMAGE_COUNT,
        description="Maximum number of images to evaluate on; each one is a full optimization.",
    )
    vgg: Literal["vgg16", "vgg19"] = Field("vgg19", description="The network of both losses.")
    weights: WeightsFile = None

    min_size = MIN_SIZE

    def get_architecture(self, inputs: Inputs) -> dict[str, Any]:
        return {"vgg": self.vgg}

    def list_pretrained_weights(self) -> list[WeightsRef]:
        return [WeightsRef(self.vgg, self.weights)]
