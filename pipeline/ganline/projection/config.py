"""The configs of a projection, and of a `project` run."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ganline.config.errors import UserError
from ganline.config.fields import InputPath, ModelPath, OptionalInputPath, WeightsRef
from ganline.config.inputs import DatasetInfo, Inputs, ModelInfo, require_same_generator
from ganline.config.params import suggest_name
from ganline.nn.image_loss_config import ImageLossConfig
from ganline.training.config import RunConfig

# The defaults under `method: nvidia`.
NVIDIA_DEFAULTS = {"steps": 1000, "space": "w", "learning_rate": 0.1, "decay": 0.25, "jitter": 0.05}
NVIDIA_DEFAULTS |= {"optimise_noise": True, "pixel_weight": 0, "prior_weight": 0}


class TuningConfig(ImageLossConfig):
    """Pivotal tuning, which minimises the projection's image loss."""

    tuning_steps: NonNegativeInt = Field(
        0,
        description="Steps of pivotal tuning, which fits a copy of the generator to each image after its projection "
        "and saves it as the model tuned/NAME. The paper uses 350; 0 disables it.",
    )
    tuning_learning_rate: PositiveFloat = Field(3e-4, description="Adam learning rate of pivotal tuning.")


class ProjectionConfig(TuningConfig):
    """How a latent is optimised. A term with weight 0 is not computed."""

    method: Literal["ganline", "nvidia"] = Field(
        "ganline", description="`nvidia` is the algorithm of NVIDIA's projector, with its own defaults."
    )
    steps: NonNegativeInt = Field(100, description="Optimisation steps; 0 keeps the initial latent.")
    patience: NonNegativeInt = Field(
        0, description="Stop an image after this many steps without a 1% lower loss; 0 disables early stopping."
    )
    space: Literal["w", "w+"] = Field("w+", description="`w` optimises one vector for all layers, `w+` one per layer.")
    learning_rate: PositiveFloat = Field(0.25, description="Adam learning rate, in units of W's standard deviation.")
    decay: float = Field(
        0.5, ge=0, le=1, description="The final fraction of the steps, over which the learning rate decays to 0."
    )
    prior_weight: NonNegativeFloat = Field(
        0.01, description="Weight of the squared distance from the average latent, which preserves editability."
    )
    clipping: NonNegativeFloat = Field(
        0, description="Resample latent components beyond this many standard deviations; 0 disables it."
    )
    jitter: NonNegativeFloat = Field(0, description="Strength of the noise added to the latent, which decays to 0.")
    optimise_noise: bool = Field(
        False, description="Also optimise the noise maps. The latent alone then does not reproduce the result."
    )
    mask: Literal["none", "hull", "grabcut"] = Field(
        "none", description="Compare only the face: the convex hull of dlib's landmarks, or its GrabCut extension."
    )
    video: bool = Field(False, description="Also write NAME.mp4, which shows the optimisation.")
    batch: PositiveInt | Literal["auto"] = Field("auto", description="Number of images optimised together.")

    @model_validator(mode="before")
    @classmethod
    def _apply_method_defaults(cls, values: Any) -> Any:
        return NVIDIA_DEFAULTS | values if isinstance(values, dict) and values.get("method") == "nvidia" else values


class ProjectStageConfig(ProjectionConfig, RunConfig):
    generator: ModelPath = Field(description="A StyleGAN2 model.")
    encoder: OptionalInputPath = Field(
        description="The initial latents: the generator's encoder, a directory of earlier latents, one "
        "latent to use as the average, or `data/none` for the model's own average."
    )
    images: InputPath = Field(description="An image, a directory or archive of images, or a dataset.")
    faces: Literal["auto", "none", "dlib", "anime"] = Field(
        "auto", description="The face detector that crops the images. `auto` is that of the training dataset."
    )
    split: Literal["train", "validation", "test"] | None = Field(
        None, description="The split to project, if `images` is a dataset."
    )
    class_name: str | None = Field(
        None, description="The class of the images, for a conditional model. Default: the average of all classes."
    )
    limit: PositiveInt | None = Field(None, description="Maximum number of images to project.")

    def validate_inputs(self, inputs: Inputs) -> None:
        """`encoder` and `images` may name plain files, which `inputs` omits."""
        inputs["generator"].require_kind("stylegan2")
        classes = inputs["generator"].architecture["generator"].get("classes")
        if self.class_name is not None and classes is None:
            raise UserError(f"{self.generator} is not a conditional model. Remove `class_name`.")
        if classes and self.class_name not in (None, *classes):
            raise UserError(
                f"{self.generator} has no class {self.class_name!r}. {suggest_name(str(self.class_name), classes)}"
            )
        if encoder := inputs.get("encoder"):
            if not isinstance(encoder, ModelInfo):
                raise UserError(f"{self.encoder} is neither an encoder nor latents. Name one, or data/none.")
            encoder.require_kind("encoder")
            require_same_generator(encoder, inputs["generator"])
        if self.split and not isinstance(inputs.get("images"), DatasetInfo):
            raise UserError(f"{self.images} is not a dataset, so it has no `split`. Remove that key.")

    def list_pretrained_weights(self) -> list[WeightsRef]:
        return [WeightsRef("vgg16", self.weights)] * self.needs_vgg
