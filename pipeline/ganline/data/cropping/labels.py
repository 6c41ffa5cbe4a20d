"""The `labelled` layout: classes from label files where the source has them, otherwise from directories."""

import logging
import posixpath
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ganline.config.errors import UserError
from ganline.config.params import suggest_name
from ganline.data.cropping.config import DatasetConfig
from ganline.data.cropping.directories import find_images, find_labelled_images
from ganline.data.cropping.items import Item, Skip
from ganline.data.cropping.label_files import (
    CELEBA_PARTITION_NAMES,
    LabelFile,
    NoLabelsError,
    read_celeba_splits,
    read_label_file,
)
from ganline.io.archives import SourceFile
from ganline.io.inputs import has_image_suffix

logger = logging.getLogger(__name__)


def require_classes(selected: set[str], available: set[str], config: DatasetConfig) -> None:
    if missing := sorted(selected - available):
        suggestion = suggest_name(missing[0], sorted(available))
        raise UserError(f"classes: {config.path} has no {missing[0]}. {suggestion}")


def _look_up_labels(name: str, table: LabelFile, all_names: set[str]) -> list[str] | None:
    """Return None if `table` does not cover the file `name`, and [] if it covers but does not list it."""
    if table.is_celeba:  # its list is in a sibling directory, and names the PNG version's files .jpg
        return table.labels.get(PurePosixPath(name).stem, [])
    prefix = posixpath.join(posixpath.dirname(table.name), "")
    if not name.startswith(prefix):
        return None
    parts = name.removeprefix(prefix).split("/")
    for depth in range(len(parts)):  # the listed files may be in an archive or directory beside the table
        key = "/".join(parts[depth:])
        if key in table.labels and (depth == 0 or prefix + key not in all_names):
            return table.labels[key]
    return []


def _list_candidates(
    files: list[SourceFile], tables: list[LabelFile], all_names: set[str]
) -> Iterator[tuple[Item, list[str]] | Skip]:
    """Yield each file's item with all of its labels."""
    table_names = {table.name for table in tables}
    for item, by_directory in zip(find_images(files), find_labelled_images(files), strict=True):
        if item.name in table_names:
            continue
        matches = [(table.name, _look_up_labels(item.name, table, all_names)) for table in tables]
        covering = {name: labels for name, labels in matches if labels is not None}
        if labels := [label for listed in covering.values() for label in listed]:
            yield item, labels
        elif covering:
            yield Skip(item.name, f"no label in {', '.join(covering)}", is_error=has_image_suffix(item.name))
        else:
            yield by_directory if isinstance(by_directory, Skip) else (by_directory, [by_directory.label])


def _map_to_classes(labels: set[str], pad_numbers: bool) -> dict[str, str]:
    """Happy and happy are one class. Numbers are zero-padded, so that classes sort in numeric order."""
    if pad_numbers and all(label.isdecimal() for label in labels):
        width = max(map(len, labels), default=0)
        return {label: label.zfill(width) for label in labels}
    spellings = {label.casefold(): label for label in sorted(labels)}
    return {label: spellings[label.casefold()] for label in labels}


def _select_classes(classes: set[str], config: DatasetConfig) -> set[str]:
    by_key = {name.casefold(): name for name in classes}
    by_key = {str(int(name)): name for name in classes if name.isdecimal()} | by_key
    selected = {name.casefold() for name in config.classes or classes}
    require_classes(selected, set(by_key), config)
    return {by_key[name] for name in selected}


def find_labelled_items(
    files: list[SourceFile], all_files: list[SourceFile], config: DatasetConfig, temp_directory: Path
) -> list[Item | Skip]:
    """Label `files`, which `include` selected from `all_files`, and keep those of `config.classes`."""
    tables, splits = [], dict[str, str]()
    for file in all_files:
        try:
            if table := read_label_file(file, config.classes or (), temp_directory):
                tables.append(table)
        except NoLabelsError as reason:
            logger.warning("%s gives no labels: %s. Directory names are used.", file.name, reason)
        if file.name.rpartition("/")[2].lower() in CELEBA_PARTITION_NAMES:
            splits |= read_celeba_splits(file, temp_directory)
    found = list(_list_candidates(files, tables, {file.name for file in all_files}))
    skips = [entry for entry in found if isinstance(entry, Skip)]
    candidates = [entry for entry in found if not isinstance(entry, Skip)]
    classes = _map_to_classes({label for _, labels in candidates for label in labels}, bool(tables))
    selected = _select_classes(set(classes.values()), config) if candidates else set()
    items = []
    for item, labels in candidates:
        names = sorted(selected.intersection(classes[label] for label in labels))
        if len(names) == 1:
            split = splits.get(PurePosixPath(item.name).stem, item.split)
            items.append(item._replace(label=names[0], split=split))
        elif names and not config.classes:
            raise UserError(
                f"The labels of {config.path} overlap: {item.name} has both {names[0]} and {names[1]}. "
                f"Set `classes` to those to keep, from: {', '.join(sorted(selected)[:50])}."
            )
        elif names:
            skips.append(Skip(item.name, f"in several of the selected classes: {', '.join(names)}"))
    return [*items, *skips]
