"""Inception v3's pooled features: the 2015 network of published FID values, or torchvision's."""

from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.nn.block import Block
from ganline.nn.functional import convolve
from ganline.nn.pretrained.layers import FrozenConv, fold_batch_norm
from ganline.nn.pretrained.weights import Weights

IMAGE_SIZE = 299
STEM = ["Conv2d_1a_3x3", "Conv2d_2a_3x3", "Conv2d_2b_3x3", "Conv2d_3b_1x1", "Conv2d_4a_3x3"]


def _make_sequence(name: str, length: int) -> list[list[str]]:
    return [[f"{name}_{index}"] for index in range(1, length + 1)]


# A block is parallel branches; a branch is a sequence of steps; a step is parallel convolutions.
_A = [[["1x1"]], _make_sequence("5x5", 2), _make_sequence("3x3dbl", 3)]
_C = [[["1x1"]], _make_sequence("7x7", 3), _make_sequence("7x7dbl", 5)]
_E = [[["1x1"]], [["3x3_1"], ["3x3_2a", "3x3_2b"]], [*_make_sequence("3x3dbl", 2), ["3x3dbl_3a", "3x3dbl_3b"]]]
REDUCTION_BLOCKS = {
    "6a": [[["3x3"]], _make_sequence("3x3dbl", 3)],
    "7a": [_make_sequence("3x3", 2), _make_sequence("7x7x3", 4)],
}
BLOCKS = {"5b": _A, "5c": _A, "5d": _A, "6b": _C, "6c": _C, "6d": _C, "6e": _C, "7b": _E, "7c": _E} | REDUCTION_BLOCKS


class Inception(Block):
    def __init__(self, weights: Weights, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.is_2015 = weights.name == "inception-2015"
        names = list(STEM)
        for block, branches in BLOCKS.items():
            names += [f"Mixed_{block}.branch{conv}" for branch in branches for step in branch for conv in step]
            names += [] if block in REDUCTION_BLOCKS else [f"Mixed_{block}.branch_pool"]
        self.convs = {}
        for name in names:
            scale, shift = fold_batch_norm(weights, f"{name}.bn", 1e-3)
            self.convs[name] = FrozenConv(weights[f"{name}.conv.weight"] * scale, shift)

    def _apply_conv(self, x: Tensor, name: str, stride: int = 1, padded: bool = True) -> Tensor:
        return ops.relu(self.convs[name](x, stride=stride, padded=padded))

    def _apply_pool_branch(self, x: Tensor, block: str) -> Tensor:
        name = f"Mixed_{block}.branch_pool"
        if self.is_2015 and block == "7c":
            return self._apply_conv(ops.max_pool(x, 3, 1, "same"), name)
        # Averaging commutes with a 1×1 convolution, which leaves far fewer channels to average.
        conv = self.convs[name]
        pooled = ops.average_pool(convolve(x, conv.kernel), 3, 1, "same")
        if not self.is_2015:  # torchvision counts the padding's zeros
            unpadded_fraction = np.r_[2, np.full(x.shape[1] - 2, 3), 2] / 3
            pooled = pooled * ops.cast(np.outer(unpadded_fraction, unpadded_fraction)[:, :, None], x.dtype)
        return ops.relu(pooled + ops.cast(conv.bias, x.dtype))

    def _apply_block(self, x: Tensor, block: str) -> Tensor:
        outputs = []
        for branch in BLOCKS[block]:
            y = [x]
            for step in branch:
                is_strided = block in REDUCTION_BLOCKS and step is branch[-1]
                y = [
                    self._apply_conv(y[0], f"Mixed_{block}.branch{conv}", 1 + is_strided, not is_strided)
                    for conv in step
                ]
            outputs += y
        last = ops.max_pool(x, 3, 2) if block in REDUCTION_BLOCKS else self._apply_pool_branch(x, block)
        return ops.concatenate([*outputs, last], axis=3)

    @shard_batch
    def call(self, images: Tensor) -> Tensor:
        """(n, 2048) features of 299² RGB images in −1..1."""
        x = self._apply_conv(ops.cast(images, self.compute_dtype), STEM[0], 2, padded=False)
        x = ops.max_pool(self._apply_conv(self._apply_conv(x, STEM[1], padded=False), STEM[2]), 3, 2)
        x = ops.max_pool(self._apply_conv(self._apply_conv(x, STEM[3]), STEM[4], padded=False), 3, 2)
        for block in sorted(BLOCKS):
            x = self._apply_block(x, block)
        return ops.mean(ops.cast(x, "float32"), axis=(1, 2))
