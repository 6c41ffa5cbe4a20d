"""The config of a `stargan` run. The default recipe is a diffusion model; the others are MS-StarGAN and StarGAN."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ganline.config.errors import UserError
from ganline.config.fields import DatasetPath, Input, WeightsRef
from ganline.config.inputs import Inputs
from ganline.config.params import suggest_name
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.metrics.splits import list_evaluable_classes
from ganline.models.translation.config import list_translation_evaluation_weights
from ganline.training.config import RESUMABLE_WITHOUT_DECAY, Decay, EMAKimg, GANConfig

SHORT_RUN_KIMG = 300
RECIPES = {
    "short": {"batch": 8, "width": 16, "blocks": 3, "learning_rate": 1e-3},
    "long": {"batch": 32, "width": 64, "blocks": 6, "learning_rate": 2e-4},
    "diffusion": {"batch": 32, "width": 32, "blocks": 1, "learning_rate": 3e-3},
}
DIFFUSION_DEFAULTS = {"kimg": 200, "score_samples": 0}
SAMPLING_KEYS = {"guidance", "context_guidance", "sampling_steps", "repaint_threshold"}
DIFFUSION_KEYS = SAMPLING_KEYS | {"prior_rank"}
GAN_KEYS = {"blocks", "loss", "generator_every", "class_weight", "cycle_weight", "mode_seeking_weight", "code_dim"}
GAN_KEYS |= {"separable", "pooled_class_head", "additive", "label_in_norms", "judge_by_class"}
Auto = Literal["auto"]


class StarGANConfig(GANConfig):
    first_release_defaults: ClassVar = {"recipe": "long"}

    dataset: Annotated[DatasetPath, Input("dataset", layout="labelled")] = Field(
        description="A dataset with at least two classes."
    )
    kimg: Annotated[NonNegativeFloat, RESUMABLE_WITHOUT_DECAY] = Field(
        1000, description=f"Thousands of real images to train on; {DIFFUSION_DEFAULTS['kimg']} with `diffusion`."
    )
    recipe: Literal["auto", "diffusion", "short", "long"] = Field(
        "auto",
        description="`diffusion` edits aligned faces with a denoiser. `long` is MS-StarGAN at the papers' widths, "
        "and `short` a narrow one. `auto` is `diffusion`, unless a GAN's setting is given: then it is `short` up "
        f"to {SHORT_RUN_KIMG} kimg, and otherwise `long`.",
    )
    batch: Annotated[int, Field(ge=2)] | Auto = Field("auto", description="Batch size.")
    width: PositiveInt | Auto = Field(
        "auto", description="Channels of each network's first layer; the others scale with it."
    )
    blocks: PositiveInt | Auto = Field("auto", description="Number of residual blocks.")
    learning_rate: PositiveFloat | Auto = Field("auto", description="Adam learning rate of every network.")
    decay: Decay = 0.5
    ema_kimg: EMAKimg = 5
    loss: Literal["log", "wgan-gp"] = Field("log", description="The adversarial loss; StarGAN's is wgan-gp.")
    generator_every: PositiveInt = Field(1, description="Steps between generator updates; StarGAN has 5.")
    class_weight: NonNegativeFloat = Field(0.3, description="Weight of the classification losses; StarGAN has 1.")
    cycle_weight: NonNegativeFloat = Field(10, description="Weight of the cycle-consistency loss.")
    mode_seeking_weight: NonNegativeFloat = Field(1, description="Weight of the mode-seeking loss; 0 disables it.")
    code_dim: NonNegativeInt = Field(
        0, description="Dimension of a random code that varies each result, and that mode seeking then uses."
    )
    separable: bool = Field(True, description="3×1 then 1×3 convolutions in the residual blocks.")
    pooled_class_head: bool = Field(True, description="Classify from the mean of the last feature map.")
    additive: bool = Field(True, description="Add the generator's output to the input face. Not in the papers.")
    label_in_norms: bool = Field(
        True, description="The class also scales and shifts each residual block. Not in the papers."
    )
    judge_by_class: bool = Field(
        True, description="Condition the discriminator's real/fake logit on the class. Not in the papers."
    )
    balanced: bool = Field(True, description="Sample each class equally often.")

    guidance: NonNegativeFloat = Field(
        5, description="`diffusion`: how distinct the class is in the repainted region; 1 is as in the dataset."
    )
    context_guidance: NonNegativeFloat = Field(
        2.5, description="`diffusion`: the same for the rest of the face. Higher values change the person more."
    )
    sampling_steps: int = Field(12, ge=2, le=200, description="`diffusion`: denoising steps for each result.")
    repaint_threshold: float = Field(
        0.5,
        gt=0,
        le=1,
        description="`diffusion`: repaint where the class means differ by this fraction of their largest difference.",
    )
    prior_rank: PositiveInt = Field(256, description="`diffusion`: rank of each class's Gaussian prior.")

    @model_validator(mode="before")
    @classmethod
    def _apply_recipe(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        recipe = values.get("recipe", "auto")
        if recipe == "diffusion" or (recipe == "auto" and not GAN_KEYS & values.keys()):
            return DIFFUSION_DEFAULTS | values | {"recipe": "diffusion"}
        return values

    @model_validator(mode="after")
    def _check_unused_settings(self) -> Self:
        is_diffusion = self.recipe == "diffusion"
        for key in sorted(GAN_KEYS - {"blocks"} if is_diffusion else DIFFUSION_KEYS):
            if getattr(self, key) != StarGANConfig.model_fields[key].default:
                raise ValueError(f"{key} has no effect {'with' if is_diffusion else 'without'} recipe: diffusion")
        return self

    def get_keyed_settings(self) -> dict[str, Any]:
        """Sampling does not affect training, so a finished run takes new values without retraining."""
        unused = GAN_KEYS | SAMPLING_KEYS if self.recipe == "diffusion" else DIFFUSION_KEYS
        return {key: value for key, value in super().get_keyed_settings().items() if key not in unused}

    def resolve(self) -> ResolvedConfig:
        """This config with a value in place of each `auto`."""
        recipe = ("short" if self.kimg <= SHORT_RUN_KIMG else "long") if self.recipe == "auto" else self.recipe
        values: dict[str, Any] = {key: value for key, value in RECIPES[recipe].items() if getattr(self, key) == "auto"}
        return ResolvedConfig(**dict(self) | values | {"recipe": recipe})

    def validate_inputs(self, inputs: Inputs) -> None:
        dataset = inputs["dataset"]
        if dataset.size % 4 or dataset.size < 16:
            raise UserError(
                f"StarGAN needs a multiple of 4 from 16 up, and {self.dataset} has size {dataset.size}. "
                "Change that dataset's `size`."
            )
        if dataset.classes is not None and len(dataset.classes) < 2:
            raise UserError(
                f"StarGAN needs at least two classes, and {self.dataset} has {len(dataset.classes)}. "
                "Give it a directory for each class, and `layout: labelled`."
            )
        if counts := dataset.count_images():
            labels = sorted({label for label, _ in counts})
            if absent := [label for label in labels if not counts.get((label, "train"))]:
                raise UserError(
                    f"{self.dataset} has no training image of {', '.join(absent)}. Add some, or lower `holdout`."
                )

    def validate_evaluation(self, inputs: Inputs) -> None:
        if (counts := inputs["dataset"].count_images()) is not None:
            list_evaluable_classes(counts, self.dataset)

    def list_evaluation_weights(self, evaluate_config: EvaluateConfig) -> list[WeightsRef]:
        return list_translation_evaluation_weights(evaluate_config)

    def get_architecture(self, inputs: Inputs) -> dict[str, Any]:
        dataset, config = inputs["dataset"], self.resolve()
        shared = {"channels": dataset.channels, "classes": len(dataset.classes or ()), "width": config.width}
        if config.recipe == "diffusion":
            sampling = config.model_dump(include=DIFFUSION_KEYS - {"repaint_threshold"})
            return {"generator": {"type": "diffusion", "size": dataset.size} | shared | sampling}
        generator = config.model_dump(include={"blocks", "separable", "additive", "code_dim", "label_in_norms"})
        discriminator = {"size": dataset.size, "pooled": self.pooled_class_head, "by_class": self.judge_by_class}
        return {"generator": shared | generator, "discriminator": shared | discriminator}


class ResolvedConfig(StarGANConfig):
    """A config with no `auto` left."""

    batch: int
    width: int
    blocks: int
    learning_rate: float


def get_class_index(name: str, classes: list[str]) -> int:
    if name not in classes:
        raise UserError(f"This model has no class {name!r}. {suggest_name(name, classes)}")
    return classes.index(name)
