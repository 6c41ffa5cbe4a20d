"""The VGG statistics that define content and style."""

from typing import Any

from ganline.backend.interface import Tensor, ops
from ganline.nn.block import Block
from ganline.nn.pretrained.vgg import VGG

CONTENT_LAYER, LAST_LAYER = "conv4_2", "conv5_1"
STYLE_CHANNELS = {"conv1_1": 64, "conv2_1": 128, "conv3_1": 256, "conv4_1": 512, LAST_LAYER: 512}
# The published loss weights assume Caffe's VGG, which takes pixels in 0..255; torchvision's takes 0..1.
FEATURE_SCALE = 255.0


class StyleStatistics(Block):
    """The target's Gram matrix at each style layer: all that a model stores."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.grams = {name: self.create_weight(channels, channels) for name, channels in STYLE_CHANNELS.items()}


def compute_statistics(vgg: VGG, images: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """The content features of images in −1..1, and their Gram matrices averaged over the batch."""
    features = {name: FEATURE_SCALE * ops.relu(ops.cast(x, "float32")) for name, x in vgg(images).items()}
    grams = {}
    for name, channels in STYLE_CHANNELS.items():
        vectors = ops.reshape(features[name], (-1, channels))
        grams[name] = ops.matmul(ops.transpose(vectors), vectors) / (vectors.shape[0] * channels)
    return features[CONTENT_LAYER], grams


def compute_style_loss(grams: dict[str, Tensor], style: StyleStatistics) -> Tensor:
    return sum(ops.mean(ops.square(gram - style.grams[name])) for name, gram in grams.items())
