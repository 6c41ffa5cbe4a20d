"""Running a batching image transform while keeping each image's metadata."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

type Transform = Callable[[Iterator[np.ndarray]], Iterable[np.ndarray]]


def apply_transform[Metadata](
    transform: Transform, items: Iterable[tuple[Metadata, np.ndarray]]
) -> Iterator[tuple[Metadata, np.ndarray]]:
    """Yield (metadata, transformed image) for each (metadata, image), however far `transform` reads ahead."""
    pending: deque[tuple[Metadata, tuple[int, ...]]] = deque()

    def generate_images() -> Iterator[np.ndarray]:
        for metadata, image in items:
            pending.append((metadata, image.shape))
            yield image

    images = generate_images()
    for result in transform(images):
        if not pending or result.shape != pending[0][1] or result.dtype != np.uint8:
            raise ValueError(
                f"`transform` must yield a uint8 array of each input's shape; got {result.dtype} {result.shape}"
            )
        yield pending.popleft()[0], result
    if pending or next(images, None) is not None:
        raise ValueError("`transform` yielded fewer images than it was given")
