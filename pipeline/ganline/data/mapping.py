"""Map a function over the images of a dataset, on Beam."""

import functools
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ganline.config.runtime import RuntimeConfig
from ganline.data.parallel import map_in_order
from ganline.data.storage import FileUploader
from ganline.io.dataset import Dataset, Row, read_row_group, write_dataset
from ganline.io.files import create_temp_directory
from ganline.io.images import convert_channels, decode_image, encode_png

type ImageFunction = Callable[[np.ndarray], np.ndarray]
type RowGroup = tuple[Path, int] | list[Row]  # a shard and an index in it, or the rows themselves


def _load_rows(group: RowGroup, _uploader: FileUploader | None = None) -> list[Row]:
    return group if isinstance(group, list) else read_row_group(*group)


def _map_row_group(function: ImageFunction, channels: int, group: RowGroup) -> list[Row]:
    rows = []
    for row in _load_rows(group):
        image = convert_channels(decode_image(row.image), channels)
        result = function(image)
        if (result.shape, result.dtype) != (image.shape, image.dtype):
            raise ValueError(f"expected a uint8 result of shape {image.shape}: {result.dtype} {result.shape}")
        rows.append(row._replace(image=encode_png(result)))
    return rows


def map_dataset(
    function: ImageFunction, source: Dataset, output_directory: Path, runtime: RuntimeConfig, provenance: dict[str, Any]
) -> Dataset:
    """Write a copy of `source` with `function` applied to each image. Every other column is kept.

    Args:
        function: Maps a uint8 (size, size, channels) array to one of the same shape and type. It must be
            picklable: a module-level function, or a `functools.partial` of one.
        source: The input dataset.
        output_directory: The new dataset.
        runtime: Selects the runner and the number of workers.
        provenance: Entries to add to the source's `made`. Their keys label the progress bar.
    """
    groups: list[RowGroup] = [(shard.absolute(), index) for shard, index in source.list_row_groups()]
    map_group = functools.partial(_map_row_group, function, source.channels)

    def generate_rows(temp_directory: Path) -> Generator[Row]:
        with (
            closing(map_in_order(map_group, groups, runtime, temp_directory, _load_rows)) as results,
            tqdm(total=len(source), desc=", ".join(provenance), unit=" images", disable=None) as progress,
        ):
            for rows in results:
                yield from rows
                progress.update(len(rows))

    with create_temp_directory(output_directory) as directory, closing(generate_rows(directory)) as rows:
        return write_dataset(
            output_directory,
            rows,
            size=source.size,
            channels=source.channels,
            provenance=source.card["made"] | provenance,
        )
