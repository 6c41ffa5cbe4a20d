"""The base classes of every model's config."""

from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from ganline.config.fields import Input, LocalWeights, Monitoring, Precision, Resumable, Seed, WeightsRef, find_markers
from ganline.config.inputs import Inputs
from ganline.config.params import BaseConfig

Decay = Annotated[
    float,
    Field(
        ge=0,
        le=1,
        description="Final fraction of training, over which the learning rate falls to 0. "
        "Only with 0 can a finished run be extended without restarting.",
    ),
]
EMAKimg = Annotated[
    float, Field(ge=0, description="Half-life of the generator's moving average, in kimg; 0 disables it.")
]
RESUMABLE_WITHOUT_DECAY = Resumable(lambda config: not config.decay)


class RunConfig(BaseConfig):
    """One entry of a section of params.yaml. Its methods import no framework."""

    def validate_inputs(self, inputs: Inputs) -> None:
        """Raise `UserError` if the run cannot work with these inputs."""

    def list_pretrained_weights(self) -> list[WeightsRef]:
        return []


class ModelConfig(RunConfig):
    # Values that keep a run of release 0.1.0 as it was. `ganline upgrade` writes them into params.yaml.
    first_release_defaults: ClassVar[dict[str, Any]] = {}

    seed: Seed = 0
    precision: Precision = "auto"
    snapshot_kimg: Annotated[NonNegativeFloat, Monitoring()] = Field(
        0, description="Keep a checkpoint permanently after every this many kimg; 0 keeps only the last two."
    )

    def get_architecture(self, inputs: Inputs) -> dict[str, Any]:
        """The constructor arguments of each network, as the model's card stores them."""
        raise NotImplementedError

    def validate_evaluation(self, inputs: Inputs) -> None:
        """Raise `UserError` if the trained model could not be evaluated on these inputs."""

    def list_evaluation_weights(self, evaluate_config: Any) -> list[WeightsRef]:
        """The pretrained networks that evaluation needs, given the `evaluate` section."""
        return evaluate_config.list_pretrained_weights()

    def get_keyed_settings(self) -> dict[str, Any]:
        """The settings that a checkpoint must share with a run for the run to resume from it."""
        excluded = {name for marker in (Input, LocalWeights, Monitoring) for name in find_markers(type(self), marker)}
        excluded |= {name for name, marker in find_markers(type(self), Resumable).items() if marker.condition(self)}
        return self.model_dump(mode="json", exclude=excluded | {"recipe"})  # a recipe only resolves other keys


class GANConfig(ModelConfig):
    score_samples: Annotated[NonNegativeInt, Monitoring()] = Field(
        256, description="Number of images for the proxy KID that selects `best/`; 0 keeps only the last weights."
    )
    score_weights: Annotated[Path | None, LocalWeights()] = Field(
        None, description="A local ResNet-18 for the proxy KID, in place of the download."
    )

    def list_pretrained_weights(self) -> list[WeightsRef]:
        return [WeightsRef("resnet18", self.score_weights, monitoring=True)] if self.score_samples else []


def count_steps(kimg: float, batch_size: int) -> int:
    """The number of steps that shows the networks `kimg` thousand images."""
    return -(-round(kimg * 1000) // batch_size)
