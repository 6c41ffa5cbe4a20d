"""The settings of one entry under `edges`."""

from typing import Self

from pydantic import Field, model_validator

from ganline.config.fields import DatasetPath
from ganline.config.params import BaseConfig


class EdgesConfig(BaseConfig):
    dataset: DatasetPath = Field(description="The dataset of cartoon images.")
    canny_low: int = Field(100, ge=0, description="Canny's lower threshold: the gradient that continues an edge.")
    canny_high: int = Field(200, ge=0, description="Canny's upper threshold: the gradient that starts an edge.")
    kernel: int = Field(5, ge=3, le=31, description="Kernel size of the dilation and the blur, in pixels; odd.")

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.kernel % 2 == 0:
            raise ValueError(f"kernel must be odd, such as {self.kernel + 1}")
        if self.canny_low > self.canny_high:
            raise ValueError("canny_low must not be above canny_high")
        return self
