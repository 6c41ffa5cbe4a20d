"""The encoder: a pretrained network that predicts an image's latent in one pass."""

from typing import Any

from ganline.backend.interface import Tensor, ops
from ganline.nn.block import Block
from ganline.nn.functional import resize_images
from ganline.nn.pretrained.efficientnet import EfficientNet
from ganline.nn.pretrained.resnet import ResNet


class EncoderNetwork(Block):
    def __init__(self, network: str, input_size: int, rows: int, w_dim: int, **kwargs: Any) -> None:
        """`rows` is the stored name of num_ws."""
        super().__init__(**kwargs)
        self.input_size, self.num_ws = input_size, rows
        dtype = self.dtype_policy
        self.backbone = EfficientNet(dtype=dtype) if network == "efficientnet-b0" else ResNet(network, dtype=dtype)
        # Both heads start at zero, so the first prediction is the average latent.
        self.shared = self.create_weight(self.backbone.outputs, w_dim)
        self.by_row = self.create_weight(self.backbone.outputs, rows * w_dim)
        self.w_avg = self.create_weight(w_dim, trainable=False)
        self.w_spread = self.create_weight(mean=1.0, trainable=False)  # the standard deviation of w

    def call(self, images: Tensor, per_layer: bool = True) -> Tensor:
        """(n, num_ws, w_dim), or (n, 1, w_dim) without `per_layer`."""
        features = self.backbone(resize_images(images, self.input_size))
        # At unit scale, one learning rate suits every backbone and input size.
        features = features * ops.rsqrt(ops.mean(ops.square(features), axis=1, keepdims=True) + 1e-8)
        offset = ops.matmul(features, self.shared)[:, None]
        if per_layer:
            offset = offset + ops.reshape(ops.matmul(features, self.by_row), (images.shape[0], self.num_ws, -1))
        return self.w_avg + self.w_spread * offset
