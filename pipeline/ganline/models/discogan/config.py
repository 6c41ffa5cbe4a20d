"""The config of a `discogan` run under `baselines`. The defaults are those of its authors' code."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ganline.config.fields import Resumable
from ganline.config.inputs import Inputs
from ganline.models.two_domain.config import TwoDomainConfig

TOTAL_STRIDE = 16
MAX_HEAD_SIZE = 4  # the discriminator's last kernel covers 64² pixels, or the whole of a smaller crop

Fraction = Annotated[float, Field(ge=0, le=1)]


class DiscoGANConfig(TwoDomainConfig):
    kind: Literal["discogan"] = Field("discogan", description="Selects DiscoGAN.")
    kimg: Annotated[NonNegativeFloat, Resumable()] = Field(2000, description="Thousands of source images to train on.")
    batch: int = Field(64, ge=2, description="Images of each domain per step.")
    width: PositiveInt = Field(64, description="Channels of each network's first layer; the others scale with it.")
    learning_rate: PositiveFloat = Field(2e-4, description="Adam learning rate of all four networks.")
    weight_decay: NonNegativeFloat = Field(1e-5, description="L2 penalty on all weights.")
    discriminator_every: int = Field(
        3, ge=2, description="One step in this many updates the discriminators; the others update the generators."
    )
    feature_fraction: Fraction = Field(
        0.9, description="Fraction of feature matching in the generators' adversarial term."
    )
    cycle_fraction: Fraction = Field(
        0.5, description="Fraction of the cycle-consistency loss in the generators' loss, after the warm-up."
    )
    warmup_steps: NonNegativeInt = Field(10_000, description="Number of steps that use `warmup_cycle_fraction`.")
    warmup_cycle_fraction: Fraction = Field(0.01, description="Replaces `cycle_fraction` during the warm-up.")

    size_multiple = TOTAL_STRIDE

    def get_architecture(self, inputs: Inputs) -> dict[str, Any]:
        shared = {"width": self.width, "channels": self.get_channel_count(inputs)}
        head_size = min(self.get_crop_size(inputs) // TOTAL_STRIDE, MAX_HEAD_SIZE)
        return {"generator": shared, "discriminator": shared | {"head_size": head_size}}
