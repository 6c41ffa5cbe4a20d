"""The classifier that evaluates expressions. It learns from real images only, and shares nothing with a GAN."""

import contextlib
import hashlib
from collections.abc import Callable

import numpy as np

from ganline.backend.interface import Tensor, compile_function, compute_gradient, map_in_batches, ops, to_device
from ganline.io.code import compute_code_digest
from ganline.io.dataset import Dataset, DecodedImages
from ganline.io.files import get_cache_directory, write_file_atomically
from ganline.io.images import resize_image
from ganline.models.translation.layers import Conv
from ganline.nn.block import Block, FlatParameters, seed_weights
from ganline.nn.functional import add_bias, normalize_images, resize_images
from ganline.nn.losses import compute_class_loss
from ganline.training.adam import Adam, compute_linear_decay
from ganline.training.batches import crop_randomly, flip_randomly, sample_balanced_indices
from ganline.training.checkpoints import TrainState
from ganline.training.config import count_steps
from ganline.training.trainer import Batch

BATCH_SIZE = 48
MAX_INPUT_SIZE = 64
LAYERS = [(16, 1), (32, 2), (32, 1), (64, 2), (64, 1), (96, 2), (96, 1)]  # channels and stride
BLURRED_COUNT = 12  # images in each batch, so that the decision does not rest on fine detail
STATISTICS_BATCHES = 10


def reduce_detail(image: np.ndarray) -> np.ndarray:
    """Downscale by 2, and restore the size."""
    return resize_image(resize_image(image, len(image) // 2, len(image) // 2), len(image), len(image))


class Classifier(Block):
    def __init__(self, size: int, channels: int, class_count: int) -> None:
        super().__init__()
        self.size = size = min(size, MAX_INPUT_SIZE)
        self.convs, self.shifts = [], []
        for width, stride in LAYERS:
            self.convs.append(Conv(channels, width, 3, stride, std=0.1))
            self.shifts.append(self.create_weight(width))
            channels, size = width, -(-size // stride)
        self.head = self.create_weight(size * size * channels, class_count)

    def call(self, pixels: Tensor, moments: list[Tensor] | None = None) -> tuple[Tensor, list[Tensor]]:
        """The logits, and each layer's mean and variance. Without `moments`, those are the batch's."""
        x, used = resize_images(normalize_images(pixels), self.size), []
        for index, (conv, shift) in enumerate(zip(self.convs, self.shifts, strict=True)):
            x = conv(x)
            mean = moments[index][0] if moments else ops.mean(x, (0, 1, 2))
            variance = moments[index][1] if moments else ops.mean(x * x, (0, 1, 2)) - mean * mean
            scale = ops.rsqrt(variance + 1e-4)
            x = ops.relu(add_bias(x * scale, shift - mean * scale))
            used.append((mean, variance))
        features = ops.reshape(x, (x.shape[0], -1))
        return ops.matmul(features, self.head) * (2 * features.shape[1] ** -0.5), used


def _sample_batch(images: DecodedImages, class_indices: list[np.ndarray], step: int) -> Batch:
    indices, size = sample_balanced_indices(step, BATCH_SIZE, class_indices, 0), images.pixels.shape[1]
    padded = np.pad(images.pixels[indices], [(0, 0), *[(size // 24, size // 24)] * 2, (0, 0)], "edge")
    pixels = flip_randomly(crop_randomly(padded, size, step, 0), step, 0)
    pixels[:BLURRED_COUNT] = [reduce_detail(image) for image in pixels[:BLURRED_COUNT]]
    return {"pixels": pixels, "labels": images.labels[indices], "step": np.float32(step)}


def _train_weights(parameters: FlatParameters, get_batch: Callable[[int], Batch], step_count: int) -> np.ndarray:
    adam = Adam(5e-3, beta2=0.99)

    def update_state(state: TrainState, batch: Batch) -> TrainState:
        def compute_loss(weights: Tensor) -> tuple[Tensor, None]:
            with parameters.bind_vector(weights):
                return compute_class_loss(parameters.network(batch["pixels"])[0], batch["labels"]), None

        gradient = compute_gradient(compute_loss, state["weights"])[0]
        return adam.apply_gradient(state, gradient, compute_linear_decay(batch["step"], step_count, 0.7))

    state, run_step = to_device(adam.init_state(parameters.get_vector())), compile_function(update_state)
    for step in range(step_count):
        state = run_step(state, get_batch(step))
    return np.asarray(state["weights"])


def load_classifier(dataset: Dataset, kimg: float) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from uint8 images to their class indices. Its weights are trained once, and cached."""
    images = dataset.read("train")
    class_indices = [np.flatnonzero(images.labels == label) for label in np.unique(images.labels) if label >= 0]
    seed_weights(0)
    network = Classifier(images.pixels.shape[2], images.pixels.shape[3], len(dataset.classes))
    parameters = FlatParameters(network)

    def get_batch(step: int) -> Batch:
        return _sample_batch(images, class_indices, step)

    key = repr([dataset.compute_digest(), float(kimg), compute_code_digest(__name__)])
    path, weights = get_cache_directory() / "classifiers" / f"{hashlib.sha256(key.encode()).hexdigest()}.npy", None
    with contextlib.suppress(OSError, ValueError, EOFError):
        weights = np.load(path)
    if weights is None:
        weights = _train_weights(parameters, get_batch, count_steps(kimg, BATCH_SIZE))
        with write_file_atomically(path) as temp_path:
            np.save(temp_path, weights)
    parameters.assign_vector(weights)
    moments = network(np.concatenate([get_batch(step)["pixels"] for step in range(STATISTICS_BATCHES)]))[1]
    predict_logits = compile_function(
        lambda pixels: network(pixels, moments=moments)[0] + network(pixels[:, :, ::-1], moments=moments)[0], [network]
    )
    return lambda pixels: np.argmax(list(map_in_batches(predict_logits, BATCH_SIZE, pixels)), 1)
