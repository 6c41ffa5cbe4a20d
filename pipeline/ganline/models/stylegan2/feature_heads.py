"""Small discriminators on the features of a frozen ResNet-18, which learn texture and outlines in few steps."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, compile_function, ops, to_numpy
from ganline.models.stylegan2.config import STDDEV_GROUP
from ganline.models.stylegan2.layers import Conv, append_minibatch_stddev
from ganline.nn.block import Block
from ganline.nn.functional import average_pool, convolve, normalize_images, resize_images
from ganline.nn.pretrained.resnet import ResNet
from ganline.nn.pretrained.weights import Weights

STAGE_COUNT = 2
HEAD_WIDTH = 48
MIN_INPUT_SIZE, MAX_INPUT_SIZE = 64, 128
STATISTICS_IMAGE_COUNT = 128
WHITENING_DAMPING = 0.05


class WhitenedFeatures:
    """ResNet-18's first feature maps, with the channels decorrelated over a sample of the training images."""

    def __init__(self, pixels: np.ndarray, weights: Path | None, dtype: str) -> None:
        self.network = ResNet("resnet18", dtype=dtype)
        self.network.load(Weights("resnet18", weights))
        self.input_size = int(np.clip(pixels.shape[1], MIN_INPUT_SIZE, MAX_INPUT_SIZE))
        sample = pixels[np.random.default_rng(0).permutation(len(pixels))[:STATISTICS_IMAGE_COUNT]]
        maps = to_numpy(compile_function(lambda x: self._compute_maps(normalize_images(x)), [self.network])(sample))
        self.shapes = [feature_map.shape[2:] for feature_map in maps]  # (size, channels)
        self.means, self.kernels = [], []
        for feature_map in maps:
            rows = feature_map.reshape(-1, feature_map.shape[-1]).astype(np.float64)
            std = rows.std(axis=0) + WHITENING_DAMPING * rows.std(axis=0).mean()
            variances, axes = np.linalg.eigh(np.cov((rows / std).T))
            self.means.append(rows.mean(axis=0).astype(np.float32))
            self.kernels.append((axes / np.sqrt(variances + WHITENING_DAMPING) / std[:, None]).astype(np.float32))

    def _compute_maps(self, images: Tensor) -> list[Tensor]:
        return self.network.compute_feature_maps(resize_images(images, self.input_size), STAGE_COUNT)

    def compute_features(self, images: Tensor) -> list[Tensor]:
        stages = zip(self._compute_maps(images), self.means, self.kernels, strict=True)
        return [convolve(feature_map - mean, kernel[None, None]) for feature_map, mean, kernel in stages]


class FeatureHead(Block):
    """Maps a feature map to 4 × 4 logits for each image."""

    def __init__(self, size: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.from_features = Conv(channels, HEAD_WIDTH, 1)
        self.convs = [Conv(HEAD_WIDTH, HEAD_WIDTH, 3) for _ in range(int(math.log2(size // 4)))]
        self.conv = Conv(HEAD_WIDTH + 1, HEAD_WIDTH, 3)
        self.to_logits = Conv(HEAD_WIDTH, 1, 1, activate=False)

    def call(self, x: Tensor, parts: int = 1) -> Tensor:
        x = self.from_features(x)
        for conv in self.convs:
            x = average_pool(conv(x), 2)
        x = ops.concatenate([append_minibatch_stddev(batch, STDDEV_GROUP) for batch in ops.split(x, parts)])
        return self.to_logits(self.conv(x))


class FeatureHeads(Block):
    def __init__(self, shapes: list[tuple[int, int]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = [FeatureHead(*shape) for shape in shapes]

    def call(self, features: list[Tensor], parts: int = 1) -> Tensor:
        """The logits of every head, batch first. Each map concatenates `parts` batches, with separate statistics."""
        return ops.concatenate([head(x, parts=parts) for head, x in zip(self.heads, features, strict=True)], axis=-1)
