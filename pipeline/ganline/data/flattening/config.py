"""The config of one entry under `flattened`."""

from pydantic import Field

from ganline.config.fields import DatasetPath
from ganline.config.params import BaseConfig


class FlattenConfig(BaseConfig):
    dataset: DatasetPath = Field(description="The dataset of photos.")
    smoothing: float = Field(
        0.008, gt=0, le=1, description="Weight λ of L0 gradient smoothing. Higher values give larger flat regions."
    )
