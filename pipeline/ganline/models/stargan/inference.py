"""Using a trained StarGAN generator."""

import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ganline.backend.export import ExportSignature, TensorSpec
from ganline.backend.interface import Tensor, compile_function, map_in_batches
from ganline.config.errors import UserError
from ganline.faces.model_inputs import crop_model_inputs
from ganline.faces.targets import FacesChoice
from ganline.io.arrays import (
    ImagesLike,
    PathLike,
    coerce_integer,
    coerce_number,
    coerce_path,
    is_image_batch,
    iterate_images,
)
from ganline.io.images import InvalidImageError, convert_channels
from ganline.io.model_store import open_model
from ganline.models.stargan.config import get_class_index
from ganline.models.stargan.networks import create_generator
from ganline.models.stargan.photos import locate_model_faces
from ganline.nn.block import assign_named_tensors
from ganline.nn.functional import normalize_images, quantize_images

if TYPE_CHECKING:
    from ganline.faces.photos import PhotoFace

BATCH_SIZE = 16
PHOTO_SAMPLE_COUNT = 7  # a photo gets the median expression of this many results
GENERATOR_STRIDE = 4


class StarGAN:
    """A trained StarGAN, which translates faces to any of its `classes`."""

    def __init__(self, directory: PathLike) -> None:
        self.model = open_model(coerce_path(directory, "directory"), "stargan")
        dataset = self.model.card["data"]["dataset"]
        self.classes: list[str] = dataset["classes"]
        self.size: int = dataset["size"]
        self.channels: int = dataset["channels"]
        self.generator = generator = create_generator(**self.model.architecture["generator"])
        self._is_diffusion = self.model.architecture["generator"].get("type") == "diffusion"
        assign_named_tensors(generator, "generator", self.model.load_tensors(), self.model.directory)
        self._translate_batch = compile_function(
            lambda faces, labels, codes: quantize_images(generator(normalize_images(faces), labels, codes=codes)),
            [generator],
        )

    def get_export_signature(self, input_name: str = "z") -> ExportSignature:
        inputs: dict[str, TensorSpec] = {
            "faces": ((None, self.size, self.size, self.channels), "float32"),
            "labels": ((None,), "int32"),
        }
        if not self._is_diffusion and self.generator.code_dim:
            inputs["codes"] = ((None, self.generator.code_dim), "float32")
        return ExportSignature(self.generator, self.generator, inputs)

    def _crop_batch(self, images: ImagesLike, name: str, faces: FacesChoice) -> np.ndarray:
        crops = crop_model_inputs(images, name, self.size, self.channels, faces, self.model.faces)
        return np.stack([crop.pixels for crop in crops])

    def crop_faces(self, images: ImagesLike, faces: FacesChoice = "auto") -> np.ndarray:
        """One image or a batch, cropped to the model's size with the face detector `faces`."""
        crops = self._crop_batch(images, "images", faces)
        return crops if is_image_batch(images) else crops[0]

    def _parse_options(self, name: str, seed: int | None, strength: float) -> tuple[int, int | None, float]:
        if not 0 <= (strength := coerce_number(strength, "strength")) <= 1:
            raise UserError(f"`strength` must be between 0 and 1, not {strength}.")
        if seed is not None and not (self._is_diffusion or self.generator.code_dim):
            raise UserError(f"{self.model.directory} was trained without `code_dim`, so it takes no `seed`.")
        return (
            get_class_index(str(name), self.classes),
            seed if seed is None else coerce_integer(seed, "seed"),
            strength,
        )

    def _translate_faces(self, faces: np.ndarray, label: int, seeds: Sequence[int] | None) -> Iterator[np.ndarray]:
        arrays = [faces, np.full(len(faces), label, np.int32), *([] if seeds is None else [np.array(seeds, object)])]

        def translate_batch(faces: np.ndarray, labels: np.ndarray, seeds: Sequence[int] = ()) -> Tensor:
            codes = np.stack([self.generator.sample_code(seed) for seed in seeds]) if len(seeds) else None
            return self._translate_batch(faces, labels, codes)

        return map_in_batches(translate_batch, BATCH_SIZE, *arrays)

    def express(
        self, faces: ImagesLike, name: str, seed: int | None = None, *, strength: float = 1.0
    ) -> np.ndarray | Iterator[np.ndarray]:
        """Translate faces to a class. One image gives a uint8 array, and a batch gives an iterator of them.

        Args:
            faces: One image or a batch, which `crop_faces` crops. For a GAN, an array of
                (n, height, width, channels) whose sides are multiples of 4 is not cropped.
            name: One of `classes`.
            seed: Selects one of the possible results, for a diffusion model or a GAN with `code_dim`.
            strength: From 0 to 1: a linear blend from the cropped input to the model's result.
        """
        label, seed, strength = self._parse_options(name, seed, strength)
        shape = getattr(faces, "shape", ())
        if len(shape) == 4 and not (self._is_diffusion or any(side % GENERATOR_STRIDE for side in shape[1:3])):
            batch = np.stack([convert_channels(image, self.channels) for image in iterate_images(faces, "faces")])
        else:
            batch = self._crop_batch(faces, "faces", "auto")
        seeds = None if seed is None else [seed] * len(batch)
        if seeds is None and self._is_diffusion:  # with one seed, every face would get the same mouth
            seeds = [zlib.crc32(face.tobytes()) for face in batch]
        results = (
            np.rint(face + strength * (translated.astype(np.float32) - face)).astype(np.uint8)
            for face, translated in zip(batch, self._translate_faces(batch, label, seeds), strict=True)
        )
        return results if is_image_batch(faces) else next(results)

    def edit_faces(
        self, photo: np.ndarray, faces: Sequence[PhotoFace], name: str, seed: int | None, strength: float
    ) -> np.ndarray:
        """Change the located `faces` of a uint8 RGB or RGBA photo."""
        from ganline.faces.photos import crop_face, paste_face

        label, seed, strength = self._parse_options(name, seed, strength)
        result, seeds = photo.copy(), None if seed is None else [seed]
        for face in faces:
            if seed is None and self._is_diffusion:
                seeds = list(range(1 if face.points is None else PHOTO_SAMPLE_COUNT))
            crop = crop_face(np.ascontiguousarray(photo[..., :3]), face, self.size, self.channels)
            results = list(self._translate_faces(np.stack([crop] * len(seeds or [0])), label, seeds))
            result[..., :3] = paste_face(np.ascontiguousarray(result[..., :3]), face, crop, results, strength)
        return result

    def express_photo(
        self,
        photo: ImagesLike,
        name: str,
        seed: int | None = None,
        *,
        strength: float = 1.0,
        faces: FacesChoice = "auto",
        every_face: bool = False,
    ) -> np.ndarray:
        """Change the expression in one photo, and return it whole: at its size, in colour, with its alpha.

        Args:
            photo: One image.
            name: One of `classes`.
            seed: As for `express`.
            strength: From 0 to 1: how far the expression changes.
            faces: The face detector. "auto" is the training dataset's.
            every_face: Change every face, not only the largest.
        """
        if len(images := list(itertools.islice(iterate_images(photo, "photo", keep_alpha=True), 2))) != 1:
            raise UserError("`photo` must be one image. Call `express_photo` for each image of a batch.")
        pixels = images[0] if images[0].shape[2] == 4 else convert_channels(images[0], 3)
        try:
            located = locate_model_faces(self.model, "photo", pixels, faces, every_face)
        except InvalidImageError as error:
            raise UserError(f'`photo`: {error}. For its central square, pass `faces="none"`.') from error
        return self.edit_faces(pixels, located, name, seed, strength)
