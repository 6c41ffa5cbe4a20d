"""The configs of the `pairs` and `encoder` sections."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ganline.config.fields import DatasetPath, ModelPath, Resumable, Seed, WeightsRef
from ganline.config.inputs import DatasetInfo, Inputs, require_same_generator
from ganline.nn.pretrained.weights import VGG16File, WeightsFile
from ganline.training.config import ModelConfig, RunConfig


class PairsConfig(RunConfig):
    generator: ModelPath = Field(description="A StyleGAN2 model.")
    count: int = Field(20_000, ge=4, description="Number of images to generate.")
    mixed: float = Field(0.5, ge=0, le=1, description="Fraction of latents that differ from layer to layer.")
    psi: PositiveFloat = Field(1, description="Truncation psi. Below 1, latents move toward the average.")
    holdout: float = Field(0.05, ge=0, lt=1, description="Fraction of pairs in the `test` split.")
    seed: Seed = 0

    def validate_inputs(self, inputs: Inputs) -> None:
        inputs["generator"].require_kind("stylegan2")

    def describe_output(self, path: Path, inputs: Inputs) -> DatasetInfo:
        model = inputs["generator"]
        generator = model.architecture["generator"]
        size = 2 ** (len(generator["widths"]) + 1)
        return DatasetInfo(
            path, size, generator["channels"], generator.get("classes", []), str(path), generator=model.identity
        )


class EncoderConfig(ModelConfig):
    pairs: DatasetPath = Field(description="The output of a `pairs` run.")
    generator: ModelPath = Field(description="The model that generated them.")
    network: Literal["resnet18", "resnet50", "efficientnet-b0"] = Field(
        "resnet50", description="The pretrained backbone."
    )
    weights: WeightsFile = None
    input_size: int = Field(224, ge=32, description="Images are resized to this size for the backbone.")
    w_kimg: NonNegativeFloat = Field(100, description="Thousands of pairs for predicting one w per image.")
    # The last phase can be extended, unless early stopping may have skipped to its end.
    w_plus_kimg: Annotated[NonNegativeFloat, Resumable(lambda config: not (config.patience or config.image_kimg))] = (
        Field(100, description="Thousands of pairs after that, for predicting a w per layer.")
    )
    image_kimg: Annotated[NonNegativeFloat, Resumable(lambda config: not config.patience and config.image_kimg)] = (
        Field(0, description="Thousands of pairs after those, with a loss on the image generated from the prediction.")
    )
    vgg_weights: VGG16File = None
    patience: NonNegativeInt = Field(
        2, description="Early stopping: a phase ends after this many held-out scores without a new best; 0 disables it."
    )
    batch: PositiveInt = Field(32, description="Batch size.")
    learning_rate: PositiveFloat = Field(
        3e-4, description="Adam learning rate of the first phase; the others use a third of it."
    )

    def validate_inputs(self, inputs: Inputs) -> None:
        inputs["generator"].require_kind("stylegan2")
        require_same_generator(inputs["pairs"], inputs["generator"])

    def get_architecture(self, inputs: Inputs) -> dict[str, Any]:
        generator = inputs["generator"].architecture["generator"]
        shape = {"rows": 2 * len(generator["widths"]), "w_dim": generator["w_dim"]}
        return {"encoder": self.model_dump(include={"network", "input_size"}) | shape}

    def list_pretrained_weights(self) -> list[WeightsRef]:
        return [
            WeightsRef(self.network, self.weights),
            *[WeightsRef("vgg16", self.vgg_weights)] * bool(self.image_kimg),
        ]
