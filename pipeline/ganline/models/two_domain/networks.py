"""The networks' common parts."""

from collections.abc import Callable
from typing import Any

from ganline.backend.interface import Tensor
from ganline.nn.block import Block
from ganline.nn.functional import convert_to_grey, convert_to_rgb


class NetworkPair(Block):
    """One network for each domain, so that one optimizer updates both."""

    def __init__(self, source: Block, target: Block, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.by_domain = {"source": source, "target": target}

    def call(self, images: Tensor, domain: str) -> Tensor:
        return self.by_domain[domain](images)


def apply_with_channels(function: Callable[[Tensor], Tensor], images: Tensor, channels: int) -> Tensor:
    """Apply a generator of `channels` channels. A grey one maps RGB images to grey images with three channels."""
    if images.shape[-1] == channels:
        return function(images)
    return convert_to_rgb(function(convert_to_grey(images)))
