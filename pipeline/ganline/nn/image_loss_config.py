"""The weights of the terms of an image reconstruction loss."""

from typing import Self

from pydantic import Field, NonNegativeFloat, model_validator

from ganline.config.fields import Precision
from ganline.config.params import BaseConfig
from ganline.nn.pretrained.vgg_layers import check_layer
from ganline.nn.pretrained.weights import VGG16File


class ImageLossConfig(BaseConfig):
    """A term with weight 0 is not computed."""

    lpips_weight: NonNegativeFloat = Field(1, description="Weight of the perceptual distance LPIPS.")
    pixel_weight: NonNegativeFloat = Field(2, description="Weight of the log-cosh difference between pixels.")
    ms_ssim_weight: NonNegativeFloat = Field(0, description="Weight of 1 − MS-SSIM.")
    vgg_weight: NonNegativeFloat = Field(
        0, description="Weight of the difference between VGG16's features, relative to the target's own."
    )
    vgg_layer: str = Field("conv3_3", description="The layer of those features, taken after its ReLU.")
    precision: Precision = "auto"
    weights: VGG16File = None

    @property
    def needs_vgg(self) -> bool:
        return bool(self.lpips_weight or self.vgg_weight)

    @model_validator(mode="after")
    def _check_terms(self) -> Self:
        check_layer("vgg16", self.vgg_layer)
        if not (self.needs_vgg or self.pixel_weight or self.ms_ssim_weight):
            raise ValueError("nothing is compared with the target image. Raise lpips_weight or pixel_weight above 0")
        return self
