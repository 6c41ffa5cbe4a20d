"""Readers of label files: NVIDIA's dataset.json, Hugging Face's metadata, and CelebA's lists."""

import io
import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from ganline.config.errors import UserError
from ganline.data.tables import MissingColumnsError, make_encoding_error, normalize_path, read_table
from ganline.io.archives import SourceFile

if TYPE_CHECKING:
    import pandas as pd

LABEL_COLUMNS = ("label", "labels", "class", "class_name", "category")
CELEBA_ATTRIBUTE_NAMES = ("list_attr_celeba.txt", "list_attr_celeba.csv", "celebamask-hq-attribute-anno.txt")
CELEBA_PARTITION_NAMES = ("list_eval_partition.txt", "list_eval_partition.csv")
CELEBA_SPLITS = {"0": "train", "1": "validation", "2": "test"}
NEGATION_PREFIX = "Not_"


class NoLabelsError(UserError):
    """The file has the name of a label file, but other content, such as captions."""


@dataclass
class LabelFile:
    name: str
    labels: dict[str, list[str]]  # by path relative to this file's directory; for CelebA, by stem
    is_celeba: bool = False


def _format_label(value: Any, name: str) -> str:
    if isinstance(value, (dict, list)):
        raise UserError(f"{name} has the label {str(value)[:40]}. A label must be a name or a number.")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())


def _collect_labels(name: str, pairs: Iterable[tuple[Any, Any]]) -> LabelFile:
    labels: dict[str, list[str]] = defaultdict(list)
    for path, value in pairs:
        texts = [_format_label(label, name) for label in (value if isinstance(value, list) else [value])]
        labels[normalize_path(str(path))] += filter(None, texts)
    return LabelFile(name, dict(labels))


def _read_text(path: Path, name: str) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise make_encoding_error(name) from None
    if "\0" in text:
        raise make_encoding_error(name)
    return text


def _parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise UserError(f"{name} is not valid JSON ({error}). Correct it, or remove it.") from error


def _decode_one_hot(label: Any, name: str) -> Any:
    if not isinstance(label, list):
        return label
    if label.count(1) != 1 or label.count(0) != len(label) - 1:
        raise UserError(f"{name} has vectors, not classes, as labels. Use layout `images`.")
    return label.index(1)


def _read_nvidia_labels(path: Path, name: str) -> LabelFile:
    content = _parse_json(_read_text(path, name), name)
    if not isinstance(content, dict) or "labels" not in content:
        raise NoLabelsError("it has no `labels` key")
    if not (pairs := content["labels"]):  # the directories beside it are shards, not classes
        raise UserError(f"{name} says that its images have no labels. Use layout `images`.")
    if not isinstance(pairs, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        raise NoLabelsError("its `labels` are not [file, label] pairs")
    return _collect_labels(name, ((file, _decode_one_hot(label, name)) for file, label in pairs))


def _read_metadata(path: Path, name: str) -> LabelFile:
    if name.lower().endswith(".csv"):
        try:
            records = read_table(path, {"file_name"}, name).to_dict("records")
        except MissingColumnsError:
            raise NoLabelsError("it has no file_name column") from None
    else:  # not pandas, which converts a column's values to one type
        lines = enumerate(_read_text(path, name).split("\n"), 1)
        values = [_parse_json(line, f"{name}, line {number}") for number, line in lines if line.strip()]
        records = [{key.lower(): cell for key, cell in value.items()} for value in values if isinstance(value, dict)]
    records = [record for record in records if record.get("file_name")]
    if not (column := next((key for key in LABEL_COLUMNS if any(key in record for record in records)), "")):
        raise NoLabelsError(f"it has no file_name with one of the columns {', '.join(LABEL_COLUMNS)}")
    return _collect_labels(name, ((record["file_name"], record.get(column)) for record in records))


def _read_celeba_list(path: Path, name: str, columns: list[str] | None = None) -> pd.DataFrame:
    """Return the table, indexed by file stem. `columns` is for a text file that has no header."""
    import pandas as pd

    if name.lower().endswith(".csv"):
        table = read_table(path, {"image_id"}, name, keep_case=True)
        table = table.set_index(next(column for column in table if column.lower() == "image_id"))
    else:
        lines = _read_text(path, name).strip().split("\n")
        if columns is None:  # an optional row count, then the attribute names
            header, *lines = lines[lines[0].strip().isdigit() :] or [""]
            columns = [column for column in header.split() if column != "image_id"]
        try:
            text = io.StringIO("\n".join(lines))
            table = pd.read_csv(text, sep=r"\s+", header=None, index_col=0, dtype=str, na_filter=False)
            table = table.set_axis(columns, axis=1)
        except ValueError as error:
            raise UserError(f"{name} must have a file name and {len(columns)} values on each line.") from error
    return table.rename(index=lambda file: PurePosixPath(str(file)).stem)


def _read_celeba_attributes(path: Path, name: str, classes: Iterable[str]) -> LabelFile:
    table = _read_celeba_list(path, name)
    is_present = table == "1"
    if len(invalid := table.index[~(is_present | table.isin(["-1", "0"])).all(axis=1)]):
        raise UserError(f"{name}: the row of {invalid[0]} has a value other than 1, 0 and -1.")
    selected = {label.casefold() for label in classes}
    for attribute in table:
        if (NEGATION_PREFIX + attribute).casefold() in selected:
            is_present[NEGATION_PREFIX + attribute] = ~is_present[attribute]
    attributes = is_present.columns.to_numpy()
    rows = zip(is_present.index, is_present.to_numpy(bool), strict=True)
    return LabelFile(name, {stem: attributes[mask].tolist() for stem, mask in rows}, is_celeba=True)


def read_celeba_splits(file: SourceFile, temp_directory: Path) -> dict[str, str]:
    """Return the splits in list_eval_partition, by file stem."""
    table = _read_celeba_list(file.materialize_file(temp_directory), file.name, ["partition"])
    splits = table.iloc[:, 0].map(CELEBA_SPLITS)
    if splits.isna().any():
        raise UserError(f"{file.name}: the partition of {splits.index[splits.isna()][0]} is not 0, 1 or 2.")
    return splits.to_dict()


def read_label_file(file: SourceFile, classes: Iterable[str], temp_directory: Path) -> LabelFile | None:
    """Return None unless `file` has the name of a label file. `classes` may negate CelebA's attributes."""
    base_name = file.name.rpartition("/")[2].lower()
    if base_name == "dataset.json":
        return _read_nvidia_labels(file.materialize_file(temp_directory), file.name)
    if base_name in ("metadata.csv", "metadata.jsonl"):
        return _read_metadata(file.materialize_file(temp_directory), file.name)
    if base_name in CELEBA_ATTRIBUTE_NAMES:
        return _read_celeba_attributes(file.materialize_file(temp_directory), file.name, classes)
    return None
