"""The dataset format: Parquet shards of square PNG images, and `_set.json`. See docs/formats.md."""

import hashlib
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ganline.config.errors import UserError
from ganline.io.files import compute_sha256, create_directory_atomically, get_cache_directory, read_card, write_json
from ganline.io.images import convert_channels, decode_image

FORMAT = 1
CARD = "_set.json"  # Parquet readers skip names that start with _
GROUP_BYTES = 8 << 20
GROUPS_PER_SHARD = 32


class Row(NamedTuple):
    id: str
    image: bytes  # PNG
    label: str = ""
    split: str = "train"  # train, validation or test
    origin: str = ""
    owner: str = ""
    licence: str = ""
    latent: bytes = b""  # of a generated image: little-endian float32, num_ws × w_dim


SCHEMA = pa.schema(
    (name, pa.binary() if field_type is bytes else pa.string()) for name, field_type in Row.__annotations__.items()
)


def hash_to_fraction(key: str) -> float:
    """Return a number in [0, 1) that depends only on `key`."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48


def assign_split(key: str, holdout: float) -> str:
    """The split depends only on `key`, so adding images never changes that of another."""
    return "test" if hash_to_fraction(key) < holdout else "train"


def _group_rows(rows: Iterable[Row]) -> Iterator[list[Row]]:
    group: list[Row] = []
    size = 0
    for row in rows:
        group.append(row)
        size += len(row.image) + len(row.latent)
        if size >= GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def write_dataset(
    directory: Path, rows: Iterable[Row], *, size: int, channels: int, provenance: dict[str, Any]
) -> Dataset:
    """Stream rows into a new dataset. The same rows in the same order give the same bytes.

    `provenance` is stored as the card's `made`: the crop settings, or the generator of the images.
    """
    count, classes, licences = 0, set[str](), set[str]()
    with create_directory_atomically(directory) as partial:
        indexed_groups = enumerate(_group_rows(rows))
        for shard, groups in itertools.groupby(indexed_groups, lambda pair: pair[0] // GROUPS_PER_SHARD):
            with pq.ParquetWriter(
                partial / f"part-{shard:05d}.parquet",
                SCHEMA,
                compression="none",  # PNG is compressed already
                use_dictionary=["label", "split", "owner", "licence"],
                write_statistics=False,
            ) as writer:
                for _, group in groups:
                    writer.write_table(pa.table(list(zip(*group, strict=True)), schema=SCHEMA))
                    count += len(group)
                    classes.update(row.label for row in group)
                    licences.update(row.licence for row in group)
        if not count:
            raise UserError(f"There are no images to put in {directory}. Check its source.")
        card = {"format": FORMAT, "count": count, "size": size, "channels": channels}
        names = {"classes": sorted(classes - {""}), "licences": sorted(licences - {""})}
        write_json(partial / CARD, card | names | {"made": provenance})
    return Dataset(directory)


def read_row_group(shard: Path, index: int) -> list[Row]:
    with pq.ParquetFile(shard) as file:
        return [Row(**fields) for fields in file.read_row_group(index).to_pylist()]


def is_dataset(path: Path) -> bool:
    return (path / CARD).is_file()


@dataclass(frozen=True)
class DecodedImages:
    """Decoded rows of a dataset."""

    ids: list[str]
    pixels: np.ndarray  # (n, size, size, channels), uint8
    labels: np.ndarray  # (n,), an index into the dataset's classes, or −1
    latents: np.ndarray  # (n, num_ws · w_dim), float32; no columns unless the images were generated


def _map_file(file: IO[bytes], dtype: str) -> np.ndarray:
    file.flush()
    return np.asarray(np.memmap(file, dtype, "r")) if file.tell() else np.empty(0, dtype)


class Dataset:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.card = read_card(directory / CARD, "a dataset", FORMAT)
        self.size: int = self.card["size"]
        self.channels: int = self.card["channels"]
        self.classes: list[str] = self.card["classes"]
        self.shards = sorted(directory.glob("part-*.parquet"))
        try:
            row_count = sum(pq.read_metadata(shard).num_rows for shard in self.shards)
        except pa.ArrowInvalid as error:
            raise UserError(f"{directory} is damaged ({error}). Restore it with `dvc checkout`.") from error
        if row_count != len(self):
            raise UserError(f"{directory} has {row_count} of its {len(self)} images. Restore it with `dvc checkout`.")

    def __len__(self) -> int:
        return self.card["count"]

    def compute_digest(self) -> str:
        return compute_sha256(self.directory / CARD, *self.shards)

    def describe(self) -> dict[str, Any]:
        """Return the description that a model's card stores of its training data."""
        return {key: value for key, value in self.card.items() if key != "format"} | {"sha256": self.compute_digest()}

    def read_column(self, name: str) -> list[Any]:
        return [value for shard in self.shards for value in pq.read_table(shard, columns=[name])[0].to_pylist()]

    def list_row_groups(self) -> list[tuple[Path, int]]:
        """The row groups in order, as `read_row_group` takes them."""
        return [(shard, n) for shard in self.shards for n in range(pq.read_metadata(shard).num_row_groups)]

    def read_rows(self) -> Iterator[Row]:
        """Every row in order, one row group in memory at a time."""
        for group in self.list_row_groups():
            yield from read_row_group(*group)

    def select_indices(self, split: str | None = None, limit: int | None = None, label: str | None = None) -> list[int]:
        """Return row indices in order. Above `limit`, sample by hash, since adjacent rows are correlated."""
        indices = [
            index
            for index, row in enumerate(zip(self.read_column("split"), self.read_column("label"), strict=True))
            if split in (None, row[0]) and label in (None, row[1])
        ]
        if limit is not None and limit < len(indices):
            ids = self.read_column("id")
            indices = sorted(sorted(indices, key=lambda index: hash_to_fraction(f"sample {ids[index]}"))[:limit])
        return indices

    def decode_rows(self, indices: Iterable[int]) -> Iterator[tuple[Row, np.ndarray]]:
        selected = set(indices)
        for index, row in enumerate(self.read_rows()):
            if index in selected:
                yield row, convert_channels(decode_image(row.image), self.channels)

    def read(self, split: str | None = None, limit: int | None = None) -> DecodedImages:
        """Decode a split into memory-mapped temporary files, so that it may be larger than memory."""
        indices = self.select_indices(split, limit)
        if not indices:
            raise UserError(
                f"{self.directory} has no images in its `{split}` split. Add some, or change its `holdout`."
            )
        class_indices = {name: index for index, name in enumerate(self.classes)}
        ids, labels = [], []
        cache_directory = get_cache_directory()  # /tmp may be a RAM disk
        cache_directory.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryFile(dir=cache_directory) as pixels,
            tempfile.TemporaryFile(dir=cache_directory) as latents,
        ):
            for row, image in self.decode_rows(indices):
                ids.append(row.id)
                labels.append(class_indices.get(row.label, -1))
                pixels.write(image.tobytes())
                latents.write(row.latent)
            return DecodedImages(
                ids,
                _map_file(pixels, "u1").reshape(-1, self.size, self.size, self.channels),
                np.array(labels, np.int32),
                _map_file(latents, "<f4").reshape(len(ids), -1),
            )
