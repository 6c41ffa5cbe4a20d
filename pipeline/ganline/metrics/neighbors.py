"""Nearest training images, which show whether a generator copies its data."""

import heapq
from collections.abc import Iterable

import numpy as np
from PIL import Image

from ganline.io.images import convert_channels
from ganline.metrics.figures import Images

THUMBNAIL_SIZE = 32


def _make_thumbnail(image: np.ndarray) -> np.ndarray:
    size = min(len(image), THUMBNAIL_SIZE)
    thumbnail = Image.fromarray(convert_channels(image, 3)).resize((size, size), Image.Resampling.BOX)
    return np.asarray(thumbnail, np.float32)


def find_nearest_images(queries: Images, candidates: Iterable[np.ndarray], count: int) -> list[list[np.ndarray]]:
    """Return each query's `count` nearest candidates, nearest first, in one pass over `candidates`.

    The distance is Euclidean between thumbnails, which is cheap enough to search a whole dataset. Training
    mirrors images, so a candidate is returned mirrored where that is nearer.
    """
    thumbnails = np.stack([_make_thumbnail(query) for query in queries])
    orientations = np.stack([thumbnails, thumbnails[:, :, ::-1]], axis=1)
    heaps: list[list[tuple[float, int, np.ndarray]]] = [[] for _ in queries]  # the farthest is at the root
    for index, candidate in enumerate(candidates):
        distances = np.square(orientations - _make_thumbnail(candidate)).sum(axis=(2, 3, 4))
        for heap, (direct, mirrored) in zip(heaps, distances.tolist(), strict=True):
            entry = -min(direct, mirrored), -index, candidate if direct <= mirrored else candidate[:, ::-1]
            (heapq.heappush if len(heap) < count else heapq.heappushpop)(heap, entry)
    return [[image for *_, image in sorted(heap, reverse=True)] for heap in heaps]
