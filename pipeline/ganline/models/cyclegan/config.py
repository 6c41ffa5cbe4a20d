"""The config of a `cyclegan` run under `baselines`. The defaults are the published ones."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ganline.config.inputs import Inputs
from ganline.models.two_domain.config import TwoDomainConfig
from ganline.training.config import RESUMABLE_WITHOUT_DECAY, Decay


class CycleGANConfig(TwoDomainConfig):
    kind: Literal["cyclegan"] = Field("cyclegan", description="Selects CycleGAN.")
    kimg: Annotated[NonNegativeFloat, RESUMABLE_WITHOUT_DECAY] = Field(
        200, description="Thousands of source images to train on."
    )
    batch: PositiveInt = Field(1, description="Images of each domain per step.")
    width: PositiveInt = Field(64, description="Channels of each network's first layer; the others scale with it.")
    blocks: PositiveInt = Field(9, description="Number of residual blocks in each generator.")
    learning_rate: PositiveFloat = Field(2e-4, description="Adam learning rate of all four networks.")
    decay: Decay = 0.5
    cycle_weight: NonNegativeFloat = Field(10, description="Weight of the cycle-consistency loss.")
    identity_weight: NonNegativeFloat = Field(
        5, description="Weight of the identity loss, which preserves colours; 0 disables it."
    )
    pool_size: NonNegativeInt = Field(
        50, description="Number of earlier fakes from which each discriminator samples; 0 disables the pool."
    )

    size_multiple = 4

    def get_architecture(self, inputs: Inputs) -> dict[str, Any]:
        shared = {"width": self.width, "channels": self.get_channel_count(inputs)}
        return {"generator": shared | {"blocks": self.blocks}, "discriminator": shared}
