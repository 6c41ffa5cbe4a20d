"""The settings of one entry under `datasets`."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from ganline.config.fields import InputPath
from ganline.config.params import BaseConfig

Layout = Literal["images", "labelled", "film", "fer2013", "ckplus"]
Fraction = Annotated[float, Field(gt=0, le=1)]

MISSING_PATH_HINTS = {
    "images": "Put a directory or archive of images there, or add an entry under `fetch` that downloads it.",
    "labelled": "Put a directory or archive there, with one subdirectory for each class, or a label file.",
    "film": "Movies are under copyright, so ganline does not download them. Put a video file, or a directory of "
    "them, from your own copy there. Blender's open movies (studio.blender.org/films) are free to use.",
    "fer2013": "Put fer2013.csv or its directories there, or fetch it with "
    "{source: kaggle, dataset: msambare/fer2013}.",
    "ckplus": "CK+ may not be redistributed. Request it from the University of Pittsburgh "
    "(jeffcohn.net/Resources), and put extended-cohn-kanade-images.zip and Emotion_labels.zip, packed or "
    "not, in that directory.",
}


class FilmConfig(BaseConfig):
    skip_start_s: NonNegativeFloat = Field(0, description="Seconds to skip at the start of each video.")
    skip_end_s: NonNegativeFloat = Field(0, description="Seconds to skip at the end of each video.")
    every_s: float = Field(2, gt=0, description="Interval in seconds between the key frames of a long shot.")
    min_sharpness: NonNegativeFloat = Field(
        0.5, description="Frames below this sharpness are skipped. A sharp frame has about 1; 0 keeps all."
    )


class DatasetConfig(BaseConfig):
    path: InputPath = Field(description="A directory, a zip or tar archive, or one file.")
    size: int = Field(ge=4, le=4096, description="Width and height of every image in the dataset, in pixels.")
    layout: Layout = Field("images", description="How the files are arranged.")
    channels: Literal[1, 3] = Field(3, description="1 for grayscale, 3 for RGB.")
    holdout: float = Field(
        0.1, ge=0, lt=1, description="Fraction of images in the `test` split, if the source has no split."
    )
    classes: tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...] | None = Field(
        None, min_length=1, description="The classes to keep; all of them if left out."
    )
    include: tuple[str, ...] = Field(
        (), description="Use only the files that match one of these patterns, such as `Hayao/style/*`."
    )
    fit: Literal["crop", "pad"] = Field(
        "crop", description="`crop` takes the central square. `pad` keeps the whole image, and pads it to a square."
    )
    crops: int = Field(
        0, ge=0, le=10_000, description="Number of random square crops of each image; 0 gives one square, see `fit`."
    )
    window: tuple[Fraction, Fraction] = Field(
        (0.5, 1.0), description="Minimum and maximum side of a random crop, as fractions of the shorter side."
    )
    faces: Literal["dlib", "tight", "anime"] | None = Field(
        None,
        description="Crop faces: `dlib` aligns photographs as in FFHQ. `tight` aligns them from brows to chin, "
        "also those that are cropped already, as in FER2013. `anime` detects illustrated faces.",
    )
    every_face: bool = Field(False, description="Keep every face in an image, not only the largest.")
    min_size: PositiveInt = Field(1, description="Skip an image or face whose square has a side below this, in pixels.")
    min_kept: float = Field(0.5, ge=0, le=1, description="Fail if a smaller fraction of the images is usable.")
    peak_frames: PositiveInt = Field(3, description="Frames taken from the end of each CK+ sequence.")
    film: FilmConfig = Field(FilmConfig(), description="How key frames are chosen.")
    seed: int = Field(0, ge=0, description="Seed of the random crops.")

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.crops and self.faces:
            raise ValueError("set either crops or faces, not both")
        if self.fit == "pad" and (self.crops or self.faces):
            raise ValueError("fit: pad keeps the whole image, so remove crops and faces")
        if self.window[0] > self.window[1]:
            raise ValueError("window is [minimum, maximum], so put the smaller fraction first")
        requirements = {
            "window": (self.crops, "crops"),
            "every_face": (self.faces, "faces"),
            "film": (self.layout == "film", "layout: film"),
            "peak_frames": (self.layout == "ckplus", "layout: ckplus"),
            "classes": (self.layout not in ("images", "film"), "a layout with classes, such as labelled"),
        }
        for key, (is_met, requirement) in requirements.items():
            if not is_met and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} has no effect without {requirement}. Add that, or remove {key}")
        return self

    def format_missing_path_error(self) -> str:
        return f"{self.path} does not exist. {MISSING_PATH_HINTS[self.layout]}"
