"""The config of a `cartoongan` run."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ganline.config.errors import UserError
from ganline.config.fields import NONE_PATH, DatasetPath, Input, LocalWeights, Monitoring, OptionalInputPath, WeightsRef
from ganline.config.inputs import Inputs
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.metrics.splits import require_evaluation_images
from ganline.models.translation.config import list_translation_evaluation_weights
from ganline.nn.pretrained.vgg_layers import check_layer, count_poolings_before
from ganline.nn.pretrained.weights import WeightsFile
from ganline.training.config import RESUMABLE_WITHOUT_DECAY, Decay, EMAKimg, GANConfig

CROP_MARGIN = 4  # around each crop of a photo; the losses ignore it, so zero padding is never trained on
RESNET_STAGES = 2
# What `recipe: vgg` gives to the settings that are left out. The fields' own defaults are `recipe: flat`.
VGG_RECIPE: dict[str, Any] = {
    **{"generator": "resnet", "width": 64, "blocks": 8, "outline_strength": 0},
    **{"discriminator": "colour", "feature_network": "vgg", "loss": "log"},
    **{"crop_size": None, "crop_candidates": 1, "zoom_fraction": 0, "batch": 8, "init_kimg": 20, "kimg": 200},
    **{"learning_rate": 2e-4, "init_rate_factor": 1, "discriminator_rate_factor": 1, "beta2": 0.999},
    **{"init_loss": "content", "content_weight": 4, "colour_weight": 4, "adversarial_weight": 1, "feature_weight": 2},
    **{
        "edge_weight": 1,
        "pixel_weight": 0,
        "chroma_weight": 0,
        "structure_weight": 0,
        "tone_transfer": 0,
    },
    **{"saturation": 1, "sparsity_weight": 0, "ema_kimg": 5, "score_samples": 256},
}
Fraction = Annotated[float, Field(ge=0, le=1)]


class CartoonGANConfig(GANConfig):
    first_release_defaults: ClassVar = {"flattened": str(NONE_PATH)}

    photos: Annotated[DatasetPath, Input("dataset", size=256)] = Field(description="A dataset of photographs.")
    cartoons: Annotated[DatasetPath, Input("dataset", size=256)] = Field(description="A dataset in one cartoon style.")
    smoothed: Annotated[DatasetPath, Input("dataset", derived_from=("edges", "cartoons"))] = Field(
        description="Those cartoons with their edges smoothed."
    )
    flattened: Annotated[OptionalInputPath, Input("dataset", derived_from=("flattened", "photos"))] = Field(
        description="Those photos flattened: the target of the pixel losses. With `data/none` the photo is the target."
    )
    recipe: Literal["auto", "flat", "vgg"] = Field(
        "auto",
        description="Gives the other settings their defaults. Those shown here are `flat`'s, and `vgg` is close to "
        "the paper. `auto` is `flat` if there is a `flattened` dataset.",
    )
    init_kimg: NonNegativeFloat = Field(1, description="Thousands of photos for the reconstruction phase.")
    kimg: Annotated[NonNegativeFloat, RESUMABLE_WITHOUT_DECAY] = Field(
        14, description="Thousands of photos for the adversarial phase."
    )
    batch: PositiveInt = Field(4, description="Photos per step; as many cartoons and smoothed cartoons go with them.")
    crop_size: Annotated[int, Field(ge=16, multiple_of=4)] | None = Field(
        48, description="Side of the random training crops, at native scale; `null` trains on whole images."
    )
    crop_candidates: PositiveInt = Field(
        3, description="Each cartoon crop is the one with the clearest outlines among this many."
    )
    zoom_fraction: Fraction = Field(
        0.5, description="Fraction of photo crops that are magnified twice, for large shapes and soft edges."
    )

    generator: Literal["dilated", "resnet"] = Field(
        "dilated",
        description="`dilated` has no stride or normalisation; `resnet` is the paper's.",
    )
    width: int = Field(16, ge=2, description="Channels of the generator's first layer; all other widths scale with it.")
    blocks: PositiveInt = Field(5, description="Number of residual blocks.")
    outline_strength: Fraction = Field(0.65, description="`dilated`: opacity of the outlines.")
    additive: bool = Field(
        True, description="`resnet`: add the output to a blurred copy of the photo. Not in the paper."
    )
    upsample: Literal["repeat", "transposed"] = Field(
        "repeat", description="`resnet`: the paper's `transposed` convolutions leave a checkerboard."
    )
    discriminator: Literal["high-pass", "colour"] = Field(
        "high-pass",
        description="The pixel discriminator's input. `high-pass` is grey detail, from which it cannot learn the "
        "style's palette; `colour` is the paper's.",
    )
    feature_network: Literal["resnet18", "vgg"] = Field(
        "resnet18", description="The frozen network under the feature discriminator. `resnet18` sees grey images."
    )

    learning_rate: PositiveFloat = Field(1e-3, description="Adam learning rate of the generator.")
    init_rate_factor: PositiveFloat = Field(2, description="Multiplies it in the reconstruction phase.")
    discriminator_rate_factor: PositiveFloat = Field(1.2, description="Multiplies it for the discriminators.")
    beta2: float = Field(0.99, gt=0, lt=1, description="Adam's second-moment decay.")
    decay: Decay = 0.5
    ema_kimg: EMAKimg = 0.6
    score_samples: Annotated[NonNegativeInt, Monitoring()] = Field(
        0, description=GANConfig.model_fields["score_samples"].description
    )

    init_loss: Literal["pixel", "content"] = Field(
        "pixel", description="The reconstruction phase's loss: L1 to the target, or the VGG content loss."
    )
    loss: Literal["log", "least-squares"] = Field("least-squares", description="The adversarial loss.")
    adversarial_weight: NonNegativeFloat = Field(0.15, description="Weight of the pixel discriminator.")
    feature_weight: NonNegativeFloat = Field(0.5, description="Weight of the feature discriminator. The paper has 0.")
    edge_loss: bool = Field(True, description="Train the pixel discriminator to reject smoothed edges.")
    edge_weight: NonNegativeFloat = Field(0.2, description="Weight of that term.")
    pixel_weight: NonNegativeFloat = Field(1, description="Weight of the L1 distance to the target.")
    colour_weight: NonNegativeFloat = Field(
        1, description="Weight of that distance after 4× pooling, which keeps each region's colour. The paper has 0."
    )
    chroma_weight: NonNegativeFloat = Field(1, description="Weight of that distance in chroma alone.")
    tone_transfer: Fraction = Field(
        0.6, description="How far the target's tone curve moves from the photos' luma histogram to the cartoons'."
    )
    saturation: NonNegativeFloat = Field(1.3, description="Multiplies the target's chroma.")
    structure_weight: NonNegativeFloat = Field(
        0.6, description="Weight of 1 − SSIM's structure term with the photo, after 4× pooling."
    )
    sparsity_weight: NonNegativeFloat = Field(
        4, description="Weight of a concave penalty on gradients, which favours flat regions with sharp edges."
    )
    content_weight: NonNegativeFloat = Field(
        0, description="Weight of the VGG content loss, which is relative to the magnitude of the photo's features."
    )
    content_norm: Literal["l1", "l2"] = Field("l1", description="Norm of the difference between VGG features.")
    vgg: Literal["vgg16", "vgg19"] = Field("vgg16", description="The network of the content loss.")
    vgg_layer: str = Field("conv3_1", description="Its layer, taken before the ReLU.")
    weights: WeightsFile = None
    resnet_weights: Annotated[Path | None, LocalWeights()] = Field(
        None, description="A local ResNet-18 for the feature discriminator, in place of the download."
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_recipe(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if (recipe := values.get("recipe", "auto")) == "auto":
            recipe = "vgg" if values.get("flattened") in (str(NONE_PATH), NONE_PATH) else "flat"
        return (VGG_RECIPE if recipe == "vgg" else {}) | values | {"recipe": recipe}

    @model_validator(mode="after")
    def _check_vgg_layer(self) -> Self:
        check_layer(self.vgg, self.vgg_layer)
        return self

    @property
    def needs_vgg(self) -> bool:
        return bool(self.content_weight or self.init_loss == "content" or self.uses_features("vgg"))

    def uses_features(self, network: str) -> bool:
        return bool(self.feature_weight) and self.feature_network == network

    def get_crop_size(self, inputs: Inputs) -> int:
        """The side of the images that the losses see."""
        if self.crop_size is None:
            return inputs["photos"].size
        return min(self.crop_size, inputs["photos"].size - 2 * CROP_MARGIN, inputs["cartoons"].size) // 4 * 4

    def validate_inputs(self, inputs: Inputs) -> None:
        photos, cartoons, smoothed = inputs["photos"], inputs["cartoons"], inputs["smoothed"]
        if cartoons.size != smoothed.size or (self.crop_size is None and photos.size != cartoons.size):
            raise UserError(
                f"{self.photos} has size {photos.size}, {self.cartoons} {cartoons.size}, {self.smoothed} "
                f"{smoothed.size}. CartoonGAN needs one size: give the datasets the same `size`."
            )
        size, min_size = self.get_crop_size(inputs), max(16, 2 ** count_poolings_before(self.vgg_layer))
        if size % 4 or size < min_size:
            raise UserError(
                f"CartoonGAN trains on a multiple of 4 from {min_size} up, and {self.photos} of size {photos.size} "
                f"with {self.cartoons} of size {cartoons.size} give {max(size, 0)}. Change the datasets' `size`."
            )
        if self.edge_loss and (smoothed.image_source != cartoons.image_source or self.smoothed == self.cartoons):
            raise UserError(
                f"{self.smoothed} is not an edge-smoothed copy of {self.cartoons}. Add an entry under `edges` "
                f"with `dataset: {self.cartoons}`, and set `smoothed` to its output."
            )
        flattened = inputs.get("flattened", photos)
        if (flattened.image_source, flattened.size) != (photos.image_source, photos.size):
            raise UserError(
                f"{self.flattened} is not a flattened copy of {self.photos}. Add an entry under `flattened` "
                f"with `dataset: {self.photos}`, and set `flattened` to its output."
            )

    def validate_evaluation(self, inputs: Inputs) -> None:
        require_evaluation_images(inputs["photos"], is_input=True)
        require_evaluation_images(inputs["cartoons"])

    def get_architecture(self, inputs: Inputs) -> dict[str, Any]:
        """`type` is left out for the paper's networks, as in the first release's cards."""
        if self.generator == "dilated":
            generator = {"type": "dilated"} | self.model_dump(include={"width", "blocks", "outline_strength"})
        else:
            generator = self.model_dump(include={"width", "blocks", "additive", "upsample"})
        vgg_channels = min(64 << count_poolings_before(self.vgg_layer), 512)
        discriminator: dict[str, Any] = {"width": self.width, "features": vgg_channels * self.uses_features("vgg")}
        if self.discriminator == "high-pass":
            discriminator["type"] = "high-pass"
        if self.uses_features("resnet18"):
            discriminator["stage_channels"] = [64 << stage for stage in range(RESNET_STAGES)]
        return {"generator": generator, "discriminator": discriminator}

    def list_pretrained_weights(self) -> list[WeightsRef]:
        resnet = [WeightsRef("resnet18", self.resnet_weights)] * self.uses_features("resnet18")
        return [*super().list_pretrained_weights(), *[WeightsRef(self.vgg, self.weights)] * self.needs_vgg, *resnet]

    def list_evaluation_weights(self, evaluate_config: EvaluateConfig) -> list[WeightsRef]:
        return list_translation_evaluation_weights(evaluate_config)
