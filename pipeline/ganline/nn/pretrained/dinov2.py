"""DINOv2-small (facebook/dinov2-small): a ViT-S/14 whose class token is the image embedding."""

from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.nn.block import Block
from ganline.nn.functional import add_bias
from ganline.nn.pretrained.layers import standardize_images
from ganline.nn.pretrained.weights import Weights

IMAGE_SIZE = 224
PATCH_SIZE = 14
WIDTH = 384
HEAD_COUNT = 6
LAYER_COUNT = 12


def compute_bicubic_matrix(input_size: int, output_size: int) -> np.ndarray:
    """Return the (output_size, input_size) matrix of PyTorch's bicubic resize (a = -0.75, no antialiasing)."""
    centers = (np.arange(output_size) + 0.5) * input_size / output_size - 0.5
    taps = np.floor(centers).astype(int)[:, None] + np.arange(-1, 3)
    distance = np.abs(taps - centers[:, None])
    inner = (1.25 * distance - 2.25) * distance**2 + 1
    outer = -0.75 * (((distance - 5) * distance + 8) * distance - 4)
    matrix = np.zeros((output_size, input_size), np.float32)
    indices = np.arange(output_size)[:, None], taps.clip(0, input_size - 1)
    np.add.at(matrix, indices, np.where(distance <= 1, inner, outer))
    return matrix


def interpolate_position_embeddings(embeddings: np.ndarray, grid_size: int) -> np.ndarray:
    """Resize the patch rows of (1 + n², WIDTH) embeddings to `grid_size`². Row 0 is the class token's."""
    stored_size = round((len(embeddings) - 1) ** 0.5)
    matrix = compute_bicubic_matrix(stored_size, grid_size)
    grid = embeddings[1:].reshape(stored_size, stored_size, WIDTH)
    resized = np.einsum("ih,jw,hwc->ijc", matrix, matrix, grid, optimize=True)
    return np.concatenate([embeddings[:1], resized.reshape(-1, WIDTH)])


class FrozenDense(Block):
    def __init__(self, weights: Weights, prefix: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        kernel, bias = weights[f"{prefix}.weight"], weights[f"{prefix}.bias"]
        # `Weights` returns convolution kernels with the outputs last, and matrices with the outputs first.
        kernel = kernel.reshape(-1, len(bias)) if kernel.ndim == 4 else np.ascontiguousarray(kernel.T)
        self.kernel = self.create_weight(*kernel.shape, mean=kernel, trainable=False)
        self.bias = self.create_weight(*bias.shape, mean=bias, trainable=False)

    def call(self, x: Tensor) -> Tensor:
        return add_bias(ops.matmul(x, self.kernel), self.bias)


class FrozenLayerNorm(Block):
    def __init__(self, weights: Weights, prefix: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = self.create_weight(WIDTH, mean=weights[f"{prefix}.weight"], trainable=False)
        self.shift = self.create_weight(WIDTH, mean=weights[f"{prefix}.bias"], trainable=False)

    def call(self, x: Tensor) -> Tensor:
        centered = x - ops.mean(x, -1, keepdims=True)
        variance = ops.mean(ops.square(centered), -1, keepdims=True)
        return centered * ops.rsqrt(variance + 1e-6) * self.scale + self.shift


class TransformerLayer(Block):
    """Pre-norm attention and MLP on (batch_size · token_count, WIDTH); 2-D products fuse with their bias."""

    def __init__(self, weights: Weights, prefix: str, token_count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.token_count = token_count
        self.attention_norm = FrozenLayerNorm(weights, f"{prefix}.norm1")
        self.projections = [
            FrozenDense(weights, f"{prefix}.attention.attention.{name}") for name in ("query", "key", "value")
        ]
        self.attention_output = FrozenDense(weights, f"{prefix}.attention.output.dense")
        self.mlp_norm = FrozenLayerNorm(weights, f"{prefix}.norm2")
        self.mlp_hidden = FrozenDense(weights, f"{prefix}.mlp.fc1")
        self.mlp_output = FrozenDense(weights, f"{prefix}.mlp.fc2")
        self.attention_scale, self.mlp_scale = (
            self.create_weight(WIDTH, mean=weights[f"{prefix}.layer_scale{index}.lambda1"], trainable=False)
            for index in (1, 2)
        )

    def call(self, x: Tensor) -> Tensor:
        head_width = WIDTH // HEAD_COUNT
        normalized = self.attention_norm(x)
        query, key, value = (
            ops.transpose(
                ops.reshape(projection(normalized), (-1, self.token_count, HEAD_COUNT, head_width)), (0, 2, 1, 3)
            )
            for projection in self.projections
        )
        attention = ops.softmax(ops.matmul(query * head_width**-0.5, ops.swapaxes(key, 2, 3)))
        attended = ops.reshape(ops.transpose(ops.matmul(attention, value), (0, 2, 1, 3)), (-1, WIDTH))
        x = x + self.attention_output(attended) * self.attention_scale
        hidden = ops.gelu(self.mlp_hidden(self.mlp_norm(x)), approximate=False)
        return x + self.mlp_output(hidden) * self.mlp_scale


class DINOv2(Block):
    """Maps (n, image_size, image_size, 3) in -1..1 to (n, 384). `image_size` must be a multiple of 14."""

    def __init__(self, weights: Weights, image_size: int = IMAGE_SIZE, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grid_size = image_size // PATCH_SIZE
        self.patch_projection = FrozenDense(weights, "embeddings.patch_embeddings.projection")
        embeddings = interpolate_position_embeddings(weights["embeddings.position_embeddings"][0], self.grid_size)
        embeddings[0] += weights["embeddings.cls_token"][0, 0]
        self.embeddings = self.create_weight(*embeddings.shape, mean=embeddings, trainable=False)
        self.transformer_layers = [
            TransformerLayer(weights, f"encoder.layer.{index}", len(embeddings)) for index in range(LAYER_COUNT)
        ]
        self.norm = FrozenLayerNorm(weights, "layernorm")

    @shard_batch
    def call(self, images: Tensor) -> Tensor:
        grid_size, patch_count = self.grid_size, self.grid_size**2
        patches = ops.reshape(standardize_images(images), (-1, PATCH_SIZE, grid_size, PATCH_SIZE * 3))
        patches = ops.reshape(ops.transpose(patches, (0, 2, 1, 3)), (-1, PATCH_SIZE**2 * 3))
        tokens = ops.reshape(self.patch_projection(patches), (-1, patch_count, WIDTH))
        # The padded row becomes the class token, which is folded into row 0 of `embeddings`.
        x = ops.reshape(ops.pad(tokens, [[0, 0], [1, 0], [0, 0]]) + self.embeddings, (-1, WIDTH))
        for layer in self.transformer_layers:
            x = layer(x)
        return self.norm(ops.reshape(x, (-1, patch_count + 1, WIDTH))[:, 0])
