"""Convert the Hub's Parquet tables of images to files that the `images` and `labelled` layouts read."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ganline.config.errors import UserError
from ganline.data.splits import SPLITS, parse_split_name


def _get_split_directory(name: str) -> str:
    """The Hub takes a split from a keyword in the file's name or in a directory's. Return "" without one."""
    path = PurePosixPath(name)
    for part in (path.stem.split("-")[0], path.stem, *reversed(path.parent.parts)):
        if split := parse_split_name(part).split:
            return part if part in SPLITS else split
    return ""


def _is_image_type(column_type: pa.DataType) -> bool:
    column_type = getattr(column_type, "value_type", column_type)  # the element type of a list
    return pa.types.is_struct(column_type) and "bytes" in column_type.names


def _get_class_names(feature: Any) -> list[str]:
    """A list-valued feature is stored as [FEATURE] or as {"feature": FEATURE}."""
    if isinstance(feature, list):
        return _get_class_names(feature[0]) if feature else []
    if not isinstance(feature, dict):
        return []
    if feature.get("_type") == "ClassLabel":
        return feature.get("names") or [str(index) for index in range(feature.get("num_classes") or 0)]
    return _get_class_names(feature.get("feature"))


def _find_label_column(schema: pa.Schema) -> tuple[str, dict[int, str]]:
    """Return the column, or "", and its class names by index. A scalar ClassLabel has priority."""
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = metadata.get("info", {}).get("features") or {}
    columns = [name for name in schema.names if _get_class_names(features.get(name))]
    columns.sort(key=lambda name: pa.types.is_nested(schema.field(name).type))
    if columns:
        return columns[0], dict(enumerate(_get_class_names(features[columns[0]])))
    return next((name for name in ("label", "labels") if name in schema.names), ""), {}


def _wrap_in_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _read_images(name: str, path: Path) -> Iterator[tuple[dict[str, Any], str | list[Any]]]:
    """Yield each image with its class name (of a scalar ClassLabel) or else the list of its labels."""
    table = pq.ParquetFile(path)
    image_column = next((field.name for field in table.schema_arrow if _is_image_type(field.type)), "")
    if not image_column:
        raise UserError(f"{name} has no column of images. Leave it out with `include`.")
    label_column, classes = _find_label_column(table.schema_arrow)
    for batch in table.iter_batches(256, columns=list(filter(None, [image_column, label_column]))):
        for row in batch.to_pylist():
            value = row.get(label_column)
            labels: str | list[Any]
            if classes and not isinstance(value, list):
                labels = classes.get(value, "")
            else:
                scalars: list[Any] = [label for label in _wrap_in_list(value) if isinstance(label, (str, int))]
                labels = [classes.get(label) for label in scalars] if classes else scalars
            for image in _wrap_in_list(row[image_column]):
                yield image or {}, labels


def unpack_tables(files: dict[str, Path]) -> Iterator[tuple[str, bytes | Path]]:
    """Yield `files`, with each table's rows as SPLIT/CLASS/NUMBER. Other labels go to metadata.jsonl."""
    splits = {name: _get_split_directory(name) for name in files if name.endswith(".parquet")}
    default_split = "train" if any(splits.values()) else ""  # such as for SVHN's `extra`
    counts: Counter[str] = Counter()
    metadata = []
    for name, path in sorted(files.items()):
        if name not in splits:
            yield name, path
            continue
        split = splits[name] or default_split
        for image, labels in _read_images(name, path):
            counts[split] += 1
            class_directory = labels.replace("/", "-") if isinstance(labels, str) else ""
            suffix = PurePosixPath(image.get("path") or "").suffix or ".png"
            file_name = str(PurePosixPath(split, class_directory, f"{counts[split]:07d}{suffix}"))
            if labels and isinstance(labels, list):
                metadata.append(json.dumps({"file_name": file_name, "labels": labels}) + "\n")
            yield file_name, image.get("bytes") or b""
    if metadata and "metadata.jsonl" not in files:
        yield "metadata.jsonl", "".join(metadata).encode()
