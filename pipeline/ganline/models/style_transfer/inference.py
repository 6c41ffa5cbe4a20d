"""Optimizing an image until it has its own content and the stored style."""

import functools

import numpy as np
import scipy.optimize

from ganline.backend.interface import Tensor, compile_function, compute_gradient, get_dtype_policy, ops
from ganline.io.arrays import PathLike, coerce_path
from ganline.io.model_store import open_model
from ganline.models.style_transfer.config import MIN_SIZE, StyleTransferConfig
from ganline.models.style_transfer.networks import LAST_LAYER, StyleStatistics, compute_statistics, compute_style_loss
from ganline.models.translation.inference import Stylizer
from ganline.nn.block import assign_named_tensors
from ganline.nn.functional import normalize_images
from ganline.nn.pretrained.vgg import VGG
from ganline.nn.pretrained.weights import Weights


class StyleTransfer(Stylizer):
    """Neural style transfer. Each image is optimized with L-BFGS, starting from the image itself.

    Args:
        directory: The model directory.
        precision: `auto`, `float32` or `bfloat16`. `auto` is float32, since the line search needs exact losses.
    """

    def __init__(self, directory: PathLike, precision: str = "auto") -> None:
        self.model = open_model(coerce_path(directory, "directory"), "style_transfer")
        self.training_size = self.model.card["data"]["source"]["size"]
        self.config = config = StyleTransferConfig.model_validate(self.model.card["settings"])
        dtype = get_dtype_policy("float32" if precision == "auto" else precision)
        self.vgg, self.style = (VGG(Weights(config.vgg, config.weights), LAST_LAYER, dtype=dtype), StyleStatistics())
        assign_named_tensors(self.style, "style", self.model.load_tensors(), directory)
        # Only the latest shape's two functions are kept, so memory does not grow with the number of sizes.
        self._compile = functools.lru_cache(2)(
            lambda function, _shape: compile_function(function, [self.vgg, self.style])
        )

    def _compute_content(self, pixels: Tensor) -> Tensor:
        return compute_statistics(self.vgg, normalize_images(pixels))[0]

    def _compute_gradient(self, pixels: Tensor, content: Tensor) -> tuple[Tensor, Tensor]:
        def compute_loss(x: Tensor) -> tuple[Tensor, Tensor]:
            features, grams = compute_statistics(self.vgg, normalize_images(x))
            variation = sum(ops.sum(ops.square(ops.diff(x, axis=axis))) for axis in (1, 2)) / 2
            loss = (
                self.config.content_weight * ops.mean(ops.square(features - content))
                + self.config.style_weight * compute_style_loss(grams, self.style)
                + self.config.variation_weight * variation
            )
            return loss, loss

        return compute_gradient(compute_loss, pixels)

    def _optimize_image(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        padding = [(0, max(MIN_SIZE - side, 0)) for side in (height, width)]
        pixels = np.pad(image, [*padding, (0, 0)], "symmetric")[None]
        content = self._compile(self._compute_content, pixels.shape)(pixels)
        function = self._compile(self._compute_gradient, pixels.shape)

        def evaluate_objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
            gradient, loss = function(vector.reshape(pixels.shape).astype(np.float32), content)
            return float(loss), np.asarray(gradient, np.float64).ravel()

        options = {"maxiter": self.config.steps, "ftol": 0, "gtol": 0}
        result = scipy.optimize.minimize(
            evaluate_objective, pixels.ravel().astype(float), jac=True, method="L-BFGS-B", options=options
        )
        return np.rint(result.x.reshape(pixels.shape)[0, :height, :width]).clip(0, 255).astype(np.uint8)

    def stylize_batch(self, images: np.ndarray) -> np.ndarray:
        return np.stack([self._optimize_image(image) for image in images])
