"""VGG16 and VGG19 features, and LPIPS (Zhang et al., 2018) on top of VGG16's."""

from pathlib import Path
from typing import Any

import safetensors.numpy

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.nn.block import Block
from ganline.nn.functional import compute_image_means, max_pool, resize_images
from ganline.nn.pretrained.layers import FrozenConv, standardize_images
from ganline.nn.pretrained.vgg_layers import count_poolings_before, list_layer_names
from ganline.nn.pretrained.weights import Weights

LPIPS_WEIGHTS = safetensors.numpy.load_file(Path(__file__).with_name("lpips.safetensors"))  # by VGG16 layer
LPIPS_LAST_LAYER = "conv5_3"
MAX_INPUT_SIZE = 256


class VGG(Block):
    """The convolutions up to `last`."""

    def __init__(self, weights: Weights, last: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        names = list_layer_names(weights.name)
        self.convs = {}
        for index, name in enumerate(names[: names.index(last) + 1]):
            key = f"features.{2 * index + count_poolings_before(name)}"  # ReLUs and pools are numbered too
            self.convs[name] = FrozenConv(weights[f"{key}.weight"], weights[f"{key}.bias"])

    @shard_batch
    def call(self, images: Tensor) -> dict[str, Tensor]:
        """Each layer's output before its ReLU, for images in −1..1."""
        x = ops.cast(standardize_images(images), self.compute_dtype)
        features: dict[str, Tensor] = {}
        for name, conv in self.convs.items():
            if features and name.endswith("_1"):
                x = max_pool(x)
            features[name] = conv(x)
            x = ops.relu(features[name])
        return features


def resize_for_vgg(images: Tensor) -> Tensor:
    return resize_images(images, min(images.shape[1], MAX_INPUT_SIZE))


def compute_lpips_embedding(features: dict[str, Tensor]) -> list[Tensor]:
    """VGG16's features as unit vectors, for `compute_lpips_distance`. Those of a target can be reused."""
    maps = [ops.cast(ops.relu(features[name]), "float32") for name in sorted(LPIPS_WEIGHTS)]
    return [x * ops.rsqrt(ops.sum(ops.square(x), axis=3, keepdims=True) + 1e-10) for x in maps]


def compute_lpips_distance(first: list[Tensor], second: list[Tensor]) -> Tensor:
    layers = zip(first, second, sorted(LPIPS_WEIGHTS), strict=True)
    return sum(compute_image_means(ops.sum(ops.square(a - b) * LPIPS_WEIGHTS[name], axis=3)) for a, b, name in layers)


def compute_lpips(vgg: VGG, images: Tensor, split_index: int) -> Tensor:
    """Between the images before `split_index` and those from it on, in one pass. One image pairs with many."""
    maps = compute_lpips_embedding(vgg(resize_for_vgg(images)))
    return compute_lpips_distance([x[:split_index] for x in maps], [x[split_index:] for x in maps])
