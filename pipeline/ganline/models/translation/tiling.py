"""Running a convolutional generator on images of any size, in bounded memory and with few compilations."""

import functools
import itertools
from typing import Any

import numpy as np

from ganline.backend.interface import Tensor, compile_for_any_size, compile_function, framework
from ganline.models.translation.layers import Statistics, has_instance_norm, share_statistics
from ganline.nn.functional import normalize_images, quantize_images

PATCHES_PER_SIDE = 4
MIN_SIDE = 16
MIN_BUCKET_SIDE = 64
BORDER_MARGIN = 8  # mirrored pixels around an image, which absorb the artefacts of zero padding
MAX_COMPILED_SHAPES = 16


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def get_bucket_side(side: int) -> int:
    """The smallest of 64, 96, 128, 192, 256, 384, ... that is at least `side`."""
    side = max(side, MIN_BUCKET_SIDE)
    return round_up(side, 1 << ((side - 1).bit_length() - 2))


class TiledGenerator:
    """Applies a generator to uint8 images, in overlapping tiles if they are larger than `tile_size`.

    Without instance norms, an output pixel depends only on its receptive field, and images are mirrored outwards.
    With them, padding would change the statistics, so it is minimal. On a CPU, one graph serves every size. XLA
    compiles each shape, so there the mirroring extends to one of a few bucket shapes.

    Args:
        generator: A layer with the attributes `receptive_field_radius` and `size_multiple`. With a true
            `uses_border`, its padding is minimal too.
        tile_size: The side of a tile. It is raised to four times the receptive field's radius.
    """

    def __init__(self, generator: Any, tile_size: int) -> None:
        self.generator, self.is_local = generator, not has_instance_norm(generator)
        self.is_mirrored = self.is_local and not getattr(generator, "uses_border", False)
        self.multiple = getattr(generator, "size_multiple", 4)
        self.overlap = round_up(generator.receptive_field_radius, self.multiple)
        self.margin = round_up(BORDER_MARGIN, self.multiple) if self.is_mirrored else 0
        self.tile_size = round_up(max(tile_size, 4 * self.overlap), self.multiple) + 2 * self.margin
        # One function for each shape, so that evicting it frees its compiled graph.
        self._compile = functools.lru_cache(MAX_COMPILED_SHAPES)(
            lambda function, _shape: compile_function(function, [generator])
        )
        self._compile_for_count = functools.cache(functools.partial(compile_for_any_size, self._generate, [generator]))

    def _generate(self, pixels: Tensor) -> Tensor:
        return quantize_images(self.generator(normalize_images(pixels)))

    def _generate_jointly(self, pixels: Tensor, known: Statistics) -> tuple[Tensor, Statistics]:
        statistics = dict(known)
        with share_statistics(statistics):
            return self._generate(pixels), statistics

    def run_window(self, window: np.ndarray, statistics: Statistics) -> np.ndarray:
        """The output for part of an image, given the norm statistics of the whole image."""
        return np.asarray(self._compile(self._generate_jointly, window.shape)(window[None], statistics)[0])[0]

    def estimate_statistics(self, image: np.ndarray) -> Statistics:
        """The norms' statistics over a grid of patches, whose total area is about one tile."""
        if self.is_local:
            return {}
        patch_size = self.tile_size // PATCHES_PER_SIDE // self.multiple * self.multiple
        height, width = (min(side, patch_size) for side in image.shape[:2])
        tops = np.linspace(0, image.shape[0] - height, PATCHES_PER_SIDE).astype(int)
        lefts = np.linspace(0, image.shape[1] - width, PATCHES_PER_SIDE).astype(int)
        patches = np.stack([image[top : top + height, left : left + width] for top in tops for left in lefts])
        return self._compile(self._generate_jointly, patches.shape)(patches, {})[1]

    def _list_spans(self, side: int) -> list[tuple[slice, slice, slice]]:
        """For each tile along one axis: its input window, the part that is kept, and that part's destination."""
        length, spans, covered = min(side, self.tile_size), [], 0
        while covered < side:
            start = min(max(covered - self.overlap, 0), side - length)
            end = side if start + length == side else start + length - self.overlap
            spans.append((slice(start, start + length), slice(covered - start, end - start), slice(covered, end)))
            covered = end
        return spans

    def _run_tiles(self, image: np.ndarray) -> np.ndarray:
        """Tiles share their statistics and overlap by the receptive field, so their boundaries are invisible."""
        statistics, result = self.estimate_statistics(image), np.empty_like(image)
        for rows, columns in itertools.product(*map(self._list_spans, image.shape[:2])):
            window, kept, destination = zip(rows, columns, strict=True)
            result[destination] = self.run_window(image[window], statistics)[kept]
        return result

    def _get_padded_side(self, side: int) -> int:
        padded = round_up(max(side + 2 * self.margin, MIN_SIDE), self.multiple)
        if not (self.is_mirrored and framework.xla) or padded > self.tile_size:
            return padded
        return min(round_up(get_bucket_side(side) + 2 * self.margin, self.multiple), self.tile_size)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """Map a uint8 batch of (n, height, width, 3) to one of the same shape."""
        (height, width), margin = images.shape[1:3], self.margin
        padding = [(margin, self._get_padded_side(side) - side - margin) for side in (height, width)]
        padded = np.pad(images, [(0, 0), *padding, (0, 0)], "symmetric")
        if max(padded.shape[1:3]) > self.tile_size if self.is_local else height * width > self.tile_size**2:
            results = np.stack([self._run_tiles(image) for image in padded])
        elif framework.xla:
            results = np.asarray(self._compile(self._generate, padded.shape)(padded))
        else:
            results = np.asarray(self._compile_for_count(len(padded))(padded))
        return results[:, margin : margin + height, margin : margin + width]
