"""The config of a `stylegan2` run."""

import math
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ganline.config.errors import UserError
from ganline.config.fields import DatasetPath, LocalWeights, OptionalInputPath, Resumable, WeightsRef
from ganline.config.inputs import DatasetInfo, Inputs, ModelInfo
from ganline.metrics.splits import require_evaluation_images
from ganline.models.stylegan2.recipes import (
    EPOCHS_WITHOUT_AUGMENTATION,
    NARROW_CHANNELS,
    SHORT_RUN_KIMG,
    get_recipe_values,
)
from ganline.training.config import GANConfig

SIZES = [2**power for power in range(4, 11)]
STDDEV_GROUP = 4
Auto = Literal["auto"]


def _require_labels(dataset: DatasetInfo) -> None:
    """Raise `UserError` if the dataset is known to lack what a conditional model needs."""
    if dataset.classes is not None and len(dataset.classes) < 2:
        raise UserError(
            f"`conditional` needs at least 2 classes, and {dataset.path} has {len(dataset.classes)}. "
            "Give the dataset `layout: labelled`, with a directory for each class."
        )
    counts = dataset.count_images() or {}
    if unlabelled_count := counts.get(("", "train")):
        raise UserError(f"{dataset.path} has {unlabelled_count} images with no class, which `conditional` needs.")
    if untrained := sorted({label for label, _ in counts if label and not counts.get((label, "train"))}):
        raise UserError(
            f"{dataset.path} has no `train` images of the class {untrained[0]!r}. Add some, or omit it from `classes`."
        )


def _resize_network(arguments: dict[str, Any], widths: list[int]) -> dict[str, Any]:
    """A parent network's arguments without its classes, and with blocks dropped or added to match `widths`."""
    kept = arguments["widths"][: len(widths)]
    added = [min(width, kept[-1]) for width in widths[len(kept) :]]
    return {key: value for key, value in arguments.items() if key != "classes"} | {"widths": kept + added}


class StyleGAN2Config(GANConfig):
    first_release_defaults: ClassVar = {"recipe": "long"}

    dataset: DatasetPath = Field(description="A dataset; its `train` split is used.")
    init_from: OptionalInputPath = Field(
        description="A model of any size to fine-tune, a pickle, or a directory with one pickle; or `data/none`. "
        "Its architecture is then used."
    )
    conditional: bool = Field(False, description="Train a class-conditional model on the dataset's labels.")
    kimg: Annotated[NonNegativeFloat, Resumable()] = Field(5000, description="Thousands of real images to train on.")
    recipe: Literal["auto", "short", "long"] = Field(
        "auto",
        description="Gives the other `auto` settings their values. `long` is NVIDIA's one-GPU recipe, and `short` "
        f"trains narrow networks in far less time. `auto` is `short` up to {SHORT_RUN_KIMG} kimg, unless `init_from` "
        f"has more than {NARROW_CHANNELS} channels.",
    )
    batch: PositiveInt | Auto = Field("auto", description="Batch size: 1 to 4, or a multiple of 4.")
    accumulate: PositiveInt = Field(1, description="Accumulate each gradient over this many parts, to save memory.")
    channel_base: PositiveInt | Auto = Field("auto", description="A layer of size r has `channel_base` / r channels.")
    channel_max: PositiveInt | Auto = Field("auto", description="Maximum number of channels in a layer.")
    w_dim: PositiveInt | Auto = Field("auto", description="Dimension of z and of w.")
    mapping_layers: PositiveInt = Field(2, description="Number of dense layers from z to w.")
    learning_rate: PositiveFloat | Auto = Field(
        "auto", description="Learning rate of the generator and the discriminator."
    )
    r1_gamma: NonNegativeFloat | Auto = Field(
        "auto", description="Weight of the R1 penalty, and the first value to tune: try ×2, ×4, ÷2, ÷4."
    )
    optimizer: Literal["auto", "adam", "soap"] = Field(
        "auto", description="`soap` is Adam in the eigenbasis of each kernel's gradients, which needs fewer steps."
    )
    discriminator_scale: PositiveFloat | Auto = Field(
        "auto", description="The channels of a new discriminator, as a multiple of the generator's."
    )
    linear_mapping: bool | Auto = Field("auto", description="Initialize the mapping network as nearly a rotation.")
    mapping_speed: PositiveFloat | Auto = Field(
        "auto", description="The mapping network's learning rate, as a multiple of NVIDIA's."
    )
    reuse_fakes: bool | Auto = Field(
        "auto", description="Train the discriminator on the images of the generator's step. Needs `accumulate: 1`."
    )
    warm_start_kimg: NonNegativeFloat | Auto = Field(
        "auto", description="The first part of `kimg`, in which the generator only regresses each image on its code."
    )
    code_weight: NonNegativeFloat | Auto = Field(
        "auto", description="Weight of that regression afterwards. It keeps an early generator from collapsing."
    )
    code_kimg: NonNegativeFloat | Auto = Field("auto", description="The kimg at which that regression ends.")
    feature_weight: NonNegativeFloat | Auto = Field(
        "auto", description="Weight of the discriminators on frozen ResNet-18 features; 0 disables them."
    )
    feature_start_kimg: NonNegativeFloat | Auto = Field(
        "auto", description="The kimg at which those start. Too early a start gives one face in many colours."
    )
    resnet_weights: Annotated[Path | None, LocalWeights()] = Field(
        None, description="A local ResNet-18 for those discriminators, in place of the download."
    )
    path_length_weight: NonNegativeFloat | Auto = Field(
        "auto", description="Weight of the path length penalty; 0 disables it."
    )
    style_mixing: Annotated[float, Field(ge=0, le=1)] | Auto = Field(
        "auto", description="Fraction of batches that mix two latents."
    )
    ema_kimg: PositiveFloat | Auto = Field("auto", description="Half-life of the generator's moving average, in kimg.")
    mirror: bool = Field(False, description="Flip half of the real images horizontally.")
    augment: Literal["auto", "ada", "none"] = Field(
        "auto",
        description="Adaptive augmentation, for small datasets. `auto` is `ada`, except in a `short` run of at most "
        f"{EPOCHS_WITHOUT_AUGMENTATION} epochs.",
    )
    ada_kimg: PositiveFloat | Auto = Field(
        "auto",
        description="The augmentation strength can change by 1 in this many kimg. `auto` is less for fewer images.",
    )
    frozen_blocks: NonNegativeInt = Field(
        0, description="With `init_from`: number of discriminator blocks to freeze, from the largest size down."
    )

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.frozen_blocks and self.init_from is None:
            raise ValueError("frozen_blocks would freeze random weights. Set init_from, or remove it")
        if self.reuse_fakes is True and self.accumulate > 1:
            raise ValueError("reuse_fakes needs accumulate: 1. Remove either")
        if self.linear_mapping is True and self.init_from:
            raise ValueError("linear_mapping has no effect with init_from. Remove either")
        return self

    def resolve(self, size: int, image_count: int = 5000, parent: ModelInfo | None = None) -> ResolvedConfig:
        """This config with a value in place of each `auto`, for a dataset of `image_count` images."""
        if size not in SIZES:
            raise UserError(
                f"StyleGAN2 needs a power of two from 16 to 1024, and {self.dataset} has size {size}. "
                "Change that dataset's `size`."
            )
        parent_widths = parent.architecture["generator"]["widths"] if parent else ()
        values = get_recipe_values(self, size, image_count, parent_widths)
        resolved = ResolvedConfig.model_construct(
            **dict(self) | {key: value for key, value in values.items() if getattr(self, key) == "auto"}
        )
        if resolved.channel_base < size:
            raise UserError(f"`channel_base` leaves no channel at size {size}. Raise it to {size * 16} or more.")
        part, remainder = divmod(resolved.batch, self.accumulate)
        if remainder or (part > STDDEV_GROUP and part % STDDEV_GROUP):
            raise UserError(
                f"`batch` / `accumulate` must be 1 to {STDDEV_GROUP}, or a multiple of {STDDEV_GROUP}, "
                f"not {resolved.batch} / {self.accumulate}. Change either."
            )
        return resolved

    def validate_inputs(self, inputs: Inputs) -> None:
        """`inputs` has no `init_from` for a pickle until the trainer has read it."""
        dataset = inputs["dataset"]
        self.resolve(dataset.size)
        if self.conditional:
            _require_labels(dataset)
        if parent := inputs.get("init_from"):
            if not isinstance(parent, ModelInfo):
                raise UserError(f"{parent.path} is neither a model nor a pickle. Name one as `init_from`.")
            parent.require_kind("stylegan2")
            if (channels := parent.architecture["generator"]["channels"]) != dataset.channels:
                raise UserError(
                    f"{parent.path} has {channels} channels, and {dataset.path} has {dataset.channels}. "
                    "Change the dataset's `channels` to match."
                )
            if self.frozen_blocks and not parent.architecture["discriminator"]:
                raise UserError(f"{parent.path} has no discriminator to freeze. Remove `frozen_blocks`.")
            if self.frozen_blocks and dataset.size != (size := 2 << len(parent.architecture["generator"]["widths"])):
                raise UserError(
                    f"{parent.path} has size {size}, not {dataset.size}, so the discriminator's first layers are "
                    "new. Remove `frozen_blocks`."
                )

    def validate_evaluation(self, inputs: Inputs) -> None:
        require_evaluation_images(inputs["dataset"])

    def get_architecture(self, inputs: Inputs) -> dict[str, Any]:
        dataset = inputs["dataset"]
        config = self.resolve(dataset.size, parent=inputs.get("init_from"))
        powers = range(2, dataset.size.bit_length())
        widths = [min(config.channel_base // 2**power, config.channel_max) for power in powers]
        shared: dict[str, Any] = {"widths": widths, "channels": dataset.channels, "clamp": None}
        generator: dict[str, Any] = shared | {
            "z_dim": config.w_dim,
            "w_dim": config.w_dim,
            "mapping_layers": config.mapping_layers,
        }
        discriminator = None
        if parent := inputs.get("init_from"):
            generator = _resize_network(parent.architecture["generator"], widths)
            discriminator = parent.architecture["discriminator"]
        scaled_widths = [math.ceil(config.discriminator_scale * width) for width in generator["widths"]]
        if discriminator:
            discriminator = _resize_network(discriminator, scaled_widths)
        else:
            discriminator = shared | {"widths": scaled_widths, "clamp": generator.get("clamp")}
        classes = {"classes": dataset.classes or []} if self.conditional else {}  # unknown before `crop` has run
        return {"generator": generator | classes, "discriminator": discriminator | classes}

    def list_pretrained_weights(self) -> list[WeightsRef]:
        # The size, which is unknown here, does not decide whether a recipe has feature discriminators.
        is_used = (
            get_recipe_values(self, SIZES[0], 1)["feature_weight"]
            if self.feature_weight == "auto"
            else self.feature_weight
        )
        return super().list_pretrained_weights() + [WeightsRef("resnet18", self.resnet_weights)] * bool(is_used)

    def list_evaluation_weights(self, evaluate_config: Any) -> list[WeightsRef]:
        path_length = [WeightsRef("vgg16", evaluate_config.vgg_weights)] * evaluate_config.path_length
        return super().list_evaluation_weights(evaluate_config) + path_length


class ResolvedConfig(StyleGAN2Config):
    """A config with no `auto` left."""

    batch: int
    channel_base: int
    channel_max: int
    w_dim: int
    learning_rate: float
    r1_gamma: float
    ema_kimg: float
    ada_kimg: float
    discriminator_scale: float
    linear_mapping: bool
    mapping_speed: float
    reuse_fakes: bool
    warm_start_kimg: float
    code_weight: float
    code_kimg: float
    feature_weight: float
    feature_start_kimg: float
    path_length_weight: float
    style_mixing: float
