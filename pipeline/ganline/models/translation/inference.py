"""The interface of every model that stylizes images."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ganline.backend.interface import get_dtype_policy, map_concurrently
from ganline.config.params import validate_config
from ganline.io.arrays import ImagesLike, PathLike, coerce_images, coerce_path, iterate_images
from ganline.io.images import convert_channels, resize_image
from ganline.io.model_store import StoredModel, open_model
from ganline.models.translation.config import StylizeConfig
from ganline.models.translation.tiling import TiledGenerator
from ganline.nn.block import assign_named_tensors

if TYPE_CHECKING:
    from ganline.backend.export import ExportSignature

WORKING_SIZE_FACTOR = 2  # the automatic scale limits the shorter side to this multiple of the training size
BATCH_PIXELS = 4 * 256**2
MAX_BATCH_SIZE = 8


def _batch_images(images: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, ...]]:
    """Group consecutive images of one size. A partial batch is split up, so a size has at most two shapes."""
    for (height, width), group in itertools.groupby(images, lambda image: image.shape[:2]):
        batch_size = min(max(BATCH_PIXELS // (height * width), 1), MAX_BATCH_SIZE)
        for batch in itertools.batched(group, batch_size, strict=False):
            yield from [batch] if len(batch) == batch_size else zip(batch)


def _compose_result(photo: np.ndarray, stylized: np.ndarray, config: StylizeConfig) -> np.ndarray:
    """Restore the size and the alpha channel of `photo`, and apply `keep_colours` and `strength`."""
    rgb, alpha = photo[..., :3], photo[..., 3:]
    if stylized.shape != rgb.shape:
        from ganline.models.translation.filters import restore_size  # a bare GPU host has no OpenCV

        stylized = restore_size(stylized, *rgb.shape[:2])
    if config.keep_colours:  # an equal change in all three channels preserves hue and chroma
        luma_change = convert_channels(stylized, 1).astype(np.int16) - convert_channels(rgb, 1)
        stylized = (rgb + luma_change).clip(0, 255).astype(np.uint8)
    if config.strength != 1:
        stylized = np.rint(rgb + config.strength * (stylized.astype(np.float32) - rgb)).clip(0, 255)
    return np.concatenate([stylized, alpha], axis=2, dtype=np.uint8, casting="unsafe")


class Stylizer(ABC):
    """A model that stylizes images of any size."""

    model: StoredModel
    training_size: int | None  # with None, images are neither rescaled nor filtered by default
    is_concurrent = False  # whether batches may overlap; an interrupt then waits for the running ones

    @abstractmethod
    def stylize_batch(self, images: np.ndarray) -> np.ndarray:
        """Map a uint8 batch of (n, height, width, 3) to one of the same shape, at its native scale."""

    def cartoonize(
        self, photo: ImagesLike, keep_colours: bool = False, *, strength: float = 1.0, scale: float | None = None
    ) -> Any:
        """Return the stylized image as uint8 RGB of the same size, or RGBA if `photo` has an alpha channel.

        Args:
            photo: A uint8 array, a PIL image or a path, of any size. A batch of them gives a list.
            keep_colours: Take only the luminance from the model, and keep the input's hue and chroma.
            strength: 0 gives the input and 1 the model's result. Values up to 2 extrapolate.
            scale: The factor by which the image is resized for the model; smaller values give bolder
                strokes. By default it follows from the size of the training images.
        """
        photos, is_batch = coerce_images(photo, "photo", keep_alpha=True)
        results = list(self.cartoonize_images(photos, keep_colours=keep_colours, strength=strength, scale=scale))
        return results if is_batch else results[0]

    def cartoonize_images(self, photos: ImagesLike, **options: Any) -> Iterator[np.ndarray]:
        """Like `cartoonize`, with its `options`, for each of `photos`. Images of equal size are batched."""
        return self._stylize_stream(
            iterate_images(photos, "photos", keep_alpha=True), validate_config(StylizeConfig, options)
        )

    def cartoonize_frames(self, frames: ImagesLike, **options: Any) -> Iterator[np.ndarray]:
        """Like `cartoonize_images` for the consecutive frames of a video, with static regions held steady."""
        from ganline.models.translation.filters import TemporalFilter

        config = validate_config(StylizeConfig, options)
        is_filtered = self.training_size is not None if config.temporal_filter is None else config.temporal_filter
        return self._stylize_stream(
            iterate_images(frames, "frames", keep_alpha=True),
            config,
            TemporalFilter().filter_frame if is_filtered else None,
        )

    def get_auto_scale(self, height: int, width: int) -> float:
        if self.training_size is None:
            return 1.0
        return min(WORKING_SIZE_FACTOR * self.training_size / min(height, width), 1.0)

    def _resize_for_model(self, photo: np.ndarray, scale: float | None) -> np.ndarray:
        scale = scale or self.get_auto_scale(*photo.shape[:2])
        height, width = (max(round(side * scale), 1) for side in photo.shape[:2])
        return photo[..., :3] if scale == 1 else resize_image(photo[..., :3], height, width)

    def _stylize_stream(
        self,
        photos: Iterable[np.ndarray],
        config: StylizeConfig,
        filter_frame: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    ) -> Iterator[np.ndarray]:
        def resize_and_stylize(batch: tuple[np.ndarray, ...]) -> Iterator[tuple[np.ndarray, ...]]:
            inputs = np.stack([self._resize_for_model(photo, config.scale) for photo in batch])
            return zip(batch, inputs, self.stylize_batch(inputs), strict=True)

        batches = _batch_images(photo if photo.shape[-1] == 4 else convert_channels(photo, 3) for photo in photos)
        for results in (map_concurrently if self.is_concurrent else map)(resize_and_stylize, batches):
            for photo, resized, stylized in results:
                yield _compose_result(photo, filter_frame(resized, stylized) if filter_frame else stylized, config)


class GeneratorStylizer(Stylizer):
    """A stylizer whose model stores a convolutional `generator`.

    Args:
        directory: The model directory.
        tile: Larger images are processed in overlapping tiles of this side, which bounds the memory.
        precision: `auto`, `float32` or `bfloat16`.
    """

    kind: str
    is_concurrent = True
    create_generator: Callable[..., Any]  # takes the card's `architecture.generator`, and `dtype`

    def __init__(self, directory: PathLike, tile: int = 1024, precision: str = "auto") -> None:
        self.model = open_model(coerce_path(directory, "directory"), self.kind)
        self.generator = self._load_generator(precision)
        self.tiled_generator = TiledGenerator(self.generator, tile)
        self.training_size = self.get_training_size()

    @abstractmethod
    def get_training_size(self) -> int | None: ...

    def _load_generator(self, precision: str) -> Any:
        generator = type(self).create_generator(
            **self.model.architecture["generator"], dtype=get_dtype_policy(precision)
        )
        assign_named_tensors(generator, "generator", self.model.load_tensors(), self.model.directory)
        return generator

    def stylize_batch(self, images: np.ndarray) -> np.ndarray:
        return self.tiled_generator(images)

    def get_export_signature(self, input_name: str = "z") -> ExportSignature:
        """The bare float32 generator. `input_name` selects a latent space, so it has no effect here."""
        from ganline.backend.export import ExportSignature

        generator = self._load_generator("float32")
        return ExportSignature(generator, generator, {"photos": ((None, None, None, 3), "float32")})
