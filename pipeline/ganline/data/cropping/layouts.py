"""Turn the files of a source into the items to crop, for every layout."""

import fnmatch
from pathlib import Path, PurePosixPath

from ganline.config.errors import UserError
from ganline.data.credits import CREDITS_NAME, WILDCARD, Credit, read_credits
from ganline.data.cropping.config import DatasetConfig
from ganline.data.cropping.directories import find_images
from ganline.data.cropping.expressions import find_ckplus_items, find_fer2013_items, select_emotions
from ganline.data.cropping.items import Item, Skip
from ganline.data.cropping.labels import find_labelled_items
from ganline.data.tables import MissingColumnsError
from ganline.io.archives import SourceFile, list_files
from ganline.io.dataset import is_dataset


def _filter_included(files: list[SourceFile], config: DatasetConfig) -> list[SourceFile]:
    """A pattern may match from any directory, so that enclosing directories do not matter."""
    patterns = [f"*/{pattern.strip('/').lower()}{end}" for pattern in config.include for end in ("", "/*")]
    kept = [file for file in files if any(fnmatch.fnmatchcase(f"/{file.name.lower()}", p) for p in patterns)]
    if patterns and files and not kept:
        raise UserError(f"No file in {config.path} matches include. Its names look like {files[0].name}.")
    return kept if patterns else files


def _apply_layout(all_files: list[SourceFile], config: DatasetConfig, temp_directory: Path) -> list[Item | Skip]:
    files = _filter_included(all_files, config)
    match config.layout:
        case "images":
            return list(find_images(files))
        case "labelled":
            return find_labelled_items(files, all_files, config, temp_directory)
        case "fer2013":
            return select_emotions(find_fer2013_items(files, temp_directory), config)
        case "ckplus":
            return select_emotions(find_ckplus_items(files, config), config)
        case "film":
            from ganline.data.cropping.film import list_video_spans

            return list_video_spans(files, config.film, temp_directory)


def _add_credit(item: Item, credits: dict[str, Credit]) -> Item:
    """Each field comes from the layout, else the file's own row, else the nearest `*` row above it."""
    names = [item.name, *(str(parent / WILDCARD) for parent in PurePosixPath(item.name).parents)]
    candidates = [item.credit, *(credits[name] for name in names if name in credits)]
    fields = (next(filter(None, values), "") for values in zip(*candidates, strict=True))
    return item._replace(credit=Credit(*fields))


def find_items(config: DatasetConfig, temp_directory: Path) -> tuple[list[Item], list[Skip]]:
    """Return the items to crop and the skipped files. The items are readable while `temp_directory` exists."""
    if is_dataset(config.path):
        raise UserError(f"{config.path} is a dataset already. Name the images that it was built from.")
    files, credits, skips = [], dict[str, Credit](), []
    for file in list_files(config.path, temp_directory):
        path = PurePosixPath(file.name)
        if path.name.lower() != CREDITS_NAME:
            files.append(file)
            continue
        try:
            table = read_credits(file.materialize_file(temp_directory), file.name)
            credits |= {str(path.parent / name): credit for name, credit in table.items()}
        except MissingColumnsError as error:  # an unrelated table with that name
            skips.append(Skip(file.name, str(error)))
    found = _apply_layout(files, config, temp_directory)
    items = [item for item in found if isinstance(item, Item)]
    skips += [skip for skip in found if isinstance(skip, Skip)]
    return [_add_credit(item, credits) for item in items] if credits else items, skips
