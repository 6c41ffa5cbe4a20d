"""How images become features."""

from typing import Any, Literal

from pydantic import Field, model_validator

from ganline.config.params import BaseConfig
from ganline.nn.pretrained.weights import WeightsFile

Network = Literal["inception-2015", "inception-torchvision", "dinov2-small"]
Resize = Literal["legacy", "clean"]


class MetricProtocol(BaseConfig):
    network: Network = Field(
        "inception-2015",
        description="Feature network. Published values use `inception-2015`; `dinov2-small` is not an ImageNet "
        "classifier, so it shares no features with the training losses.",
    )
    resize: Resize = Field(
        "legacy",
        description="`legacy` is the bilinear resize of most papers; `clean` is antialiased bicubic, and the "
        "default with `dinov2-small`.",
    )
    weights: WeightsFile = None

    @model_validator(mode="before")
    @classmethod
    def _set_default_resize(cls, values: Any) -> Any:
        is_dinov2 = isinstance(values, dict) and values.get("network") == "dinov2-small"
        return {"resize": "clean"} | values if is_dinov2 else values
