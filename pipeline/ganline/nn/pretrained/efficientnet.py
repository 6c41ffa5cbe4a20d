"""EfficientNet-B0 (Tan and Le, 2019), for fine-tuning."""

from typing import Any

from ganline.backend.interface import Tensor, ops, shard_batch
from ganline.nn.block import Block
from ganline.nn.functional import add_bias, pad_images
from ganline.nn.pretrained.layers import NormedConv, standardize_images
from ganline.nn.pretrained.weights import Weights

# Units, output channels, kernel size and first stride.
STAGES = [(1, 16, 3, 1), (2, 24, 3, 2), (2, 40, 5, 2), (3, 80, 3, 2), (3, 112, 5, 1), (4, 192, 5, 2), (1, 320, 3, 1)]


class DepthwiseConv(NormedConv):
    def call(self, x: Tensor) -> Tensor:
        kernel = ops.cast(ops.transpose(self.kernel * self.scale, (0, 1, 3, 2)), "float32")
        padding = kernel.shape[0] // 2
        # In float32, as oneDNN computes this gradient very slowly in bfloat16.
        y = ops.depthwise_conv(pad_images(ops.cast(x, "float32"), padding, padding), kernel, self.stride)
        return add_bias(ops.cast(y, x.dtype), self.shift)


class MBConvBlock(Block):
    """Expansion, depthwise convolution, squeeze-and-excitation and projection."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int, has_expansion: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        hidden_width = 6 * inputs if has_expansion else inputs
        self.convs = [
            *[NormedConv(inputs, hidden_width, 1)] * has_expansion,
            DepthwiseConv(1, hidden_width, size, stride),
        ]
        self.narrow = NormedConv(hidden_width, outputs, 1)
        self.squeeze, self.excite = (NormedConv(hidden_width, inputs // 4, 1), NormedConv(inputs // 4, hidden_width, 1))
        self.has_skip = inputs == outputs

    def load(self, weights: Weights, name: str) -> None:
        names = ("pw", "dw", "pwl") if len(self.convs) == 2 else ("dw", "pw")
        for index, (conv, timm_name) in enumerate(zip([*self.convs, self.narrow], names, strict=True), 1):
            conv.load(weights, f"{name}.conv_{timm_name}", f"{name}.bn{index}")
        self.squeeze.load(weights, f"{name}.se.conv_reduce")
        self.excite.load(weights, f"{name}.se.conv_expand")

    def call(self, x: Tensor) -> Tensor:
        y = x
        for conv in self.convs:
            y = ops.silu(conv(y))
        gates = ops.sigmoid(self.excite(ops.silu(self.squeeze(ops.mean(y, axis=(1, 2), keepdims=True)))))
        y = self.narrow(y * gates)
        return x + y if self.has_skip else y


class EfficientNet(Block):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stem, self.units, inputs = NormedConv(3, 32, 3, 2), {}, 32
        for stage, (depth, outputs, size, stride) in enumerate(STAGES):
            for index in range(depth):
                self.units[f"{stage}.{index}"] = MBConvBlock(inputs, outputs, size, 1 if index else stride, stage > 0)
                inputs = outputs
        self.outputs = 1280
        self.head = NormedConv(inputs, self.outputs, 1)

    def load(self, weights: Weights) -> None:
        self.stem.load(weights, "conv_stem", "bn1")
        self.head.load(weights, "conv_head", "bn2")
        for name, unit in self.units.items():
            unit.load(weights, f"blocks.{name}")

    @shard_batch
    def call(self, images: Tensor) -> Tensor:
        """Pooled features of images in −1..1."""
        x = ops.silu(self.stem(ops.cast(standardize_images(images), self.compute_dtype)))
        for unit in self.units.values():
            x = unit(x)
        return ops.mean(ops.cast(ops.silu(self.head(x)), "float32"), axis=(1, 2))
