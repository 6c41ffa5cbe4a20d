"""ResNet-18 and ResNet-50, for fine-tuning."""

from typing import Any

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.nn.block import Block
from ganline.nn.functional import pad_images
from ganline.nn.pretrained.layers import NormedConv, standardize_images
from ganline.nn.pretrained.weights import Weights

STAGE_DEPTHS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}


class ResidualBlock(Block):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.outputs = 4 * width if bottleneck else width
        self.convs = (
            [NormedConv(inputs, width, 1), NormedConv(width, width, 3, stride), NormedConv(width, self.outputs, 1)]
            if bottleneck
            else [NormedConv(inputs, width, 3, stride), NormedConv(width, width, 3)]
        )
        self.skip = NormedConv(inputs, self.outputs, 1, stride) if inputs != self.outputs else None

    def load(self, weights: Weights, name: str) -> None:
        for index, conv in enumerate(self.convs, 1):
            conv.load(weights, f"{name}.conv{index}", f"{name}.bn{index}")
        if self.skip is not None:
            self.skip.load(weights, f"{name}.downsample.0", f"{name}.downsample.1")

    def call(self, x: Tensor) -> Tensor:
        y = self.convs[0](x)
        for conv in self.convs[1:]:
            y = conv(ops.relu(y))
        return ops.relu(y + (x if self.skip is None else self.skip(x)))


class ResNet(Block):
    def __init__(self, network: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stem = NormedConv(3, 64, 7, 2)
        self.units, self.outputs = {}, 64
        for stage, depth in enumerate(STAGE_DEPTHS[network]):
            for index in range(depth):
                stride = 2 if stage and not index else 1
                unit = ResidualBlock(self.outputs, 64 << stage, stride, bottleneck=network == "resnet50")
                self.units[f"layer{stage + 1}.{index}"], self.outputs = unit, unit.outputs

    def load(self, weights: Weights) -> None:
        self.stem.load(weights, "conv1", "bn1")
        for name, unit in self.units.items():
            unit.load(weights, name)

    @shard_batch
    def compute_feature_maps(self, images: Tensor, stage_count: int) -> list[Tensor]:
        """The float32 output of each of the first `stage_count` stages, for images in −1..1."""
        x, maps = ops.relu(self.stem(ops.cast(standardize_images(images), self.compute_dtype))), []
        x = ops.max_pool(pad_images(x, 1, 1), 3, 2)  # after a ReLU, zeros pad as well as −∞ does
        for stage in range(1, stage_count + 1):
            for name, unit in self.units.items():
                if name.startswith(f"layer{stage}."):
                    x = unit(x)
            maps.append(ops.cast(x, "float32"))
        return maps

    def call(self, images: Tensor) -> Tensor:
        """Pooled features of images in −1..1."""
        return ops.mean(self.compute_feature_maps(images, 4)[-1], axis=(1, 2))
