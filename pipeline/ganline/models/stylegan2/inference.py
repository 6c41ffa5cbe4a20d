"""Using a trained StyleGAN2 generator."""

import copy
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from ganline.backend.export import ExportSignature, TensorSpec
from ganline.backend.interface import RandomStream, Tensor, compile_function, framework, make_random_key, map_in_batches
from ganline.config.errors import UserError
from ganline.config.params import suggest_name
from ganline.io.arrays import (
    PathLike,
    coerce_integer,
    coerce_latents,
    coerce_number,
    coerce_path,
    coerce_seeds,
    is_path,
)
from ganline.io.latents import list_latent_files, read_latent_array
from ganline.io.model_store import open_model
from ganline.models.stylegan2.editing import Layers, compute_principal_directions, get_layer_mask
from ganline.models.stylegan2.mixing import generate_loop_segments
from ganline.models.stylegan2.networks import Generator
from ganline.nn.block import assign_named_tensors
from ganline.nn.functional import quantize_images

type Seeds = int | Iterable[int]
type LatentsLike = np.ndarray | PathLike | Seeds | Iterable[np.ndarray] | Iterable[PathLike]

PCA_SAMPLE_COUNT = 10_000
CLASS_AVERAGE_SAMPLE_COUNT = 1024  # for each class


class StyleGAN2:
    """A trained StyleGAN2. One latent is float32 of (num_ws, w_dim), and a batch is (n, num_ws, w_dim).

    A parameter that takes latents also takes integer seeds, and paths of latent files or directories.
    """

    def __init__(self, directory: PathLike) -> None:
        self.model = open_model(coerce_path(directory, "directory"), "stylegan2")
        self.generator = generator = self.build_generator("float32")
        self.classes: list[str] = list(self.model.architecture["generator"].get("classes", []))
        self.class_name: str | None = None  # set by `select_class`
        self.w_avg: np.ndarray = np.array(generator.w_avg.numpy())
        batch_pixels = 2**18 if framework.device == "cpu" else 2**21  # a CPU is faster within its cache
        self.batch = int(np.clip(batch_pixels // generator.size**2, 1, 32)) * framework.count
        # These caches are shared with the views of `select_class`.
        self._class_averages: dict[int, np.ndarray] = {}
        self._principal_directions: dict[str | None, np.ndarray] = {}
        self._map_batch = compile_function(generator.map_latents, [generator])
        self._synthesize_batch = compile_function(lambda w: quantize_images(generator(w)), [generator])
        self._synthesize_batch_with_noise = compile_function(
            lambda w, key: quantize_images(generator(w, noise=generator.sample_noise(w.shape[0], RandomStream(key)))),
            [generator],
        )

    def select_class(self, name: str | None) -> Self:
        """A view of a conditional model whose seeds, truncation, directions and projections are those of one class.

        Args:
            name: One of `classes`. None returns this model unchanged.
        """
        if name is None:
            return self
        if not self.classes:
            raise UserError(f"{self.model.directory} is not a conditional model, so it has no class {name!r}.")
        if name not in self.classes:
            raise UserError(f"{self.model.directory} has no class {name!r}. {suggest_name(str(name), self.classes)}")
        view = copy.copy(self)
        view.class_name, view.w_avg = name, self._compute_class_average(self.classes.index(name))
        return view

    def assign_labels(self, indices: Iterable[int]) -> np.ndarray:
        """The label of each seed or sample index: that of the selected class, or else the index modulo the count."""
        labels = np.fromiter(indices, np.int64) % max(len(self.classes), 1)
        return (labels if self.class_name is None else 0 * labels + self.classes.index(self.class_name)).astype(
            np.int32
        )

    def _compute_class_average(self, label: int) -> np.ndarray:
        if label not in self._class_averages:
            z = np.random.default_rng(0).standard_normal((CLASS_AVERAGE_SAMPLE_COUNT // 2, self.generator.z_dim))
            w = self.map_latents(np.concatenate([z, -z]), np.full(2 * len(z), label))  # antithetic: less variance
            self._class_averages[label] = w.mean(axis=0)
        return self._class_averages[label]

    def build_generator(self, dtype: str) -> Generator:
        """A copy of the generator that computes under the Keras dtype policy `dtype`."""
        generator = Generator(**self.model.architecture["generator"], dtype=dtype)
        assign_named_tensors(generator, "generator", self.model.load_tensors(), self.model.directory)
        return generator

    def get_export_signature(self, input_name: str = "z") -> ExportSignature:
        generator = self.generator
        if input_name == "w":
            return ExportSignature(generator, generator, {"w": ((None, generator.num_ws, generator.w_dim), "float32")})
        inputs: dict[str, TensorSpec] = {"z": ((None, generator.z_dim), "float32")}
        if self.classes:
            inputs["labels"] = ((None,), "int32")
        return ExportSignature(generator, generator.synthesize_from_z, inputs)

    def sample_w(self, count: int) -> np.ndarray:
        """A sample of W of shape (count, w_dim), the same on every call."""
        return self.map_latents(np.random.default_rng(0).standard_normal((count, self.generator.z_dim)))

    def map_latents(self, z: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """Apply the mapping network: from (n, z_dim) to (n, w_dim). `labels` defaults to `assign_labels(range(n))`."""
        labels = self.assign_labels(range(len(z))) if labels is None else labels.astype(np.int32)
        return np.stack(list(map_in_batches(self._map_batch, 256, z.astype(np.float32), labels)))

    def broadcast_w(self, w: np.ndarray) -> np.ndarray:
        """A read-only view of (n, w_dim) that repeats each vector for every layer."""
        return np.broadcast_to(w[:, None], (len(w), self.generator.num_ws, self.generator.w_dim))

    def _map_seeds(self, seeds: Any, name: str) -> tuple[np.ndarray, bool]:
        seed_list, is_batch = coerce_seeds(seeds, name)
        z = np.stack([np.random.RandomState(seed).randn(self.generator.z_dim) for seed in seed_list])
        return self.broadcast_w(self.map_latents(z, self.assign_labels(seed_list))), is_batch

    def _coerce_array(self, value: Any, name: str) -> tuple[np.ndarray, bool]:
        return coerce_latents(value, name, self.generator.num_ws, self.generator.w_dim)

    def resolve_latents(self, value: Any, name: str = "latents") -> tuple[np.ndarray, bool]:
        """Return seeds, paths or arrays as a batch of latents that may be read-only, and whether `value` is one."""
        if is_path(value):
            if not (path := coerce_path(value, name)).is_dir():
                return self._coerce_array(read_latent_array(path), str(path))
            value = [path]
        if hasattr(value, "__array__"):
            value = np.asarray(value)
            is_seeds = value.ndim == 0 or (value.ndim == 1 and value.dtype.kind in "iu")
        elif isinstance(value, Iterable):
            value = list(value)
            if value and all(map(is_path, value)):
                files = list_latent_files(coerce_path(path, name) for path in value)
                return np.concatenate([self.read_latents(file) for file in files]), True
            if value and all(getattr(item, "ndim", 0) == 1 for item in value):
                value = [item[None] for item in value]  # a list of W vectors is a batch, whatever its length
            is_seeds = all(isinstance(item, int | np.integer) for item in value)
        else:
            is_seeds = True
        return self._map_seeds(value, name) if is_seeds else self._coerce_array(value, name)

    def latents(self, seeds: Seeds) -> np.ndarray:
        """The latent of one seed, or a batch for several. A seed gives the same z as in NVIDIA's tools."""
        latents, is_batch = self._map_seeds(seeds, "seeds")
        return np.array(latents if is_batch else latents[0], order="C")

    def read_latents(self, path: PathLike) -> np.ndarray:
        """The batch of latents in a .npy file, a .npz file or a directory of them."""
        return np.array(self.resolve_latents(coerce_path(path, "path"))[0], order="C")

    def read_latent_files(self, paths: Iterable[Path]) -> dict[Path, np.ndarray]:
        """The batch of latents in each file. A directory stands for its latent files."""
        return {file: self.read_latents(file) for file in list_latent_files(paths)}

    def truncate(self, latents: np.ndarray, psi: float) -> np.ndarray:
        """Move towards the average latent: with no class selected, that of the class nearest to each vector."""
        if psi == 1:
            return latents
        center = self.w_avg
        if self.classes and self.class_name is None:
            averages = np.stack([self._compute_class_average(label) for label in range(len(self.classes))])
            center = averages[np.argmin(np.square(averages).sum(axis=1) - 2 * latents @ averages.T, axis=-1)]
        return center + np.float32(psi) * (latents - center)

    def draw(self, latents: LatentsLike, psi: float = 1, noise_seed: int | None = None) -> Iterator[np.ndarray]:
        """Like `generate_images`, but an iterator that holds a few batches of images in memory at a time."""
        batch, psi = self.resolve_latents(latents)[0], coerce_number(psi, "psi")
        seed = None if noise_seed is None else coerce_integer(noise_seed, "noise_seed")

        def generate_batch(w: np.ndarray, indices: np.ndarray) -> Tensor:
            if seed is None:
                return self._synthesize_batch(self.truncate(w, psi))
            return self._synthesize_batch_with_noise(self.truncate(w, psi), make_random_key(seed, indices[0]))

        return map(np.array, map_in_batches(generate_batch, self.batch, batch, np.arange(len(batch))))

    def generate_images(self, latents: LatentsLike, psi: float = 1, noise_seed: int | None = None) -> np.ndarray:
        """The uint8 image of one latent, or (n, size, size, channels) for a batch.

        Args:
            latents: Latents, seeds or paths.
            psi: Truncation psi. Lower values give higher fidelity and less diversity.
            noise_seed: The seed of new noise maps. None uses those stored with the model.
        """
        batch, is_batch = self.resolve_latents(latents)
        images = np.stack(list(self.draw(batch, psi, noise_seed)))
        return images if is_batch else images[0]

    def mix_latents(self, latents: LatentsLike, styles: LatentsLike, layers: Layers) -> np.ndarray:
        """`latents`, with `layers` taken from `styles`. One latent on either side pairs with a whole batch.

        Args:
            layers: "coarse", "middle" or "fine", a slice, or layer indices.
        """
        (batch, is_batch), (others, is_style_batch) = (
            self.resolve_latents(latents),
            self.resolve_latents(styles, "styles"),
        )
        _require_broadcastable("styles", len(others), len(batch))
        mixed = np.where(get_layer_mask(layers, self.generator.num_ws), others, batch)
        return mixed if is_batch or is_style_batch else mixed[0]

    def interpolate_latents(self, keyframes: LatentsLike, frame_count: int = 50) -> np.ndarray:
        """A batch on a smooth closed loop. The keyframe at index i is at index `i * frame_count`."""
        batch, frame_count = (
            self.resolve_latents(keyframes, "keyframes")[0],
            coerce_integer(frame_count, "frame_count", 1),
        )
        return np.concatenate(list(generate_loop_segments(batch, frame_count)))

    def compute_principal_direction(self, component: int) -> np.ndarray:
        """A principal component of W, one standard deviation long. Component 0 has the largest variance."""
        index = coerce_integer(component, "component", 0, self.generator.w_dim - 1)
        if self.class_name not in self._principal_directions:
            self._principal_directions[self.class_name] = compute_principal_directions(self.sample_w(PCA_SAMPLE_COUNT))
        return np.tile(self._principal_directions[self.class_name][index], (self.generator.num_ws, 1))

    def compute_mean_difference(self, source: LatentsLike, target: LatentsLike) -> np.ndarray:
        """The direction from the mean latent of `source` to that of `target`."""
        source_mean = self.resolve_latents(source, "source")[0].mean(axis=0)
        return self.resolve_latents(target, "target")[0].mean(axis=0) - source_mean

    def edit_latents(
        self,
        latents: LatentsLike,
        direction: np.ndarray | PathLike,
        amount: float | Iterable[float] = 1,
        layers: Layers = None,
    ) -> np.ndarray:
        """`latents + amount * direction`.

        Args:
            latents: Latents, seeds or paths.
            direction: An array with the shape of one latent, or its file.
            amount: A number, or several: one for each latent of a batch, or any number for one latent.
            layers: The layers to edit: "coarse", "middle" or "fine", a slice, or layer indices. None is all.
        """
        batch, is_batch = self.resolve_latents(latents)
        directions = (
            self.read_latents(direction) if is_path(direction) else self._coerce_array(direction, "direction")[0]
        )
        if len(directions) > 1:
            raise UserError(f"`direction` must be one direction, and is a batch of {len(directions)}.")
        values = amount if isinstance(amount, Iterable) else [amount]
        amounts = np.array([coerce_number(value, "amount") for value in values], np.float32)
        _require_broadcastable("amount", len(amounts), len(batch))
        edited = batch + amounts[:, None, None] * directions * get_layer_mask(layers, self.generator.num_ws)
        return edited if is_batch or isinstance(amount, Iterable) else edited[0]


def _require_broadcastable(name: str, count: int, latent_count: int) -> None:
    if not count or (count != latent_count and 1 not in (count, latent_count)):
        raise UserError(f"`{name}` has {count} items for {latent_count} `latents`. Give one, or one for each.")
