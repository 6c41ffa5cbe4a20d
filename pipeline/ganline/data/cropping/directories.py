"""The `images` and `labelled` layouts: splits and classes from directory names."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from ganline.data.cropping.items import Item, Skip
from ganline.data.splits import SPLITS, SplitName, parse_split_name
from ganline.io.archives import SourceFile
from ganline.io.inputs import has_image_suffix

type Directory = tuple[str, ...]


def remove_suffix(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def remove_common_directories(names: list[str], reference_names: list[str]) -> list[str]:
    """Remove from `names` the leading directories common to `reference_names` (if empty, to `names`)."""
    prefix = posixpath.commonpath([posixpath.dirname(name) for name in reference_names or names] or [""])
    return [name.removeprefix(f"{prefix}/") for name in names]


def _get_directory(file: SourceFile) -> Directory:
    return tuple(file.name.split("/")[:-1])


def _list_image_directories(files: list[SourceFile]) -> set[Directory]:
    images = [file for file in files if has_image_suffix(file.name)]
    return set(map(_get_directory, images or files))


def _is_partition(names: Iterable[str]) -> bool:
    """Whether sibling directories are splits: `trainA` and `testA` are, `train_car` and `test_tube` are not."""
    parsed = [parse_split_name(name) for name in names]
    with_keyword = {(split, qualifier.lower()) for split, qualifier in parsed if split}
    all_have_keywords = all(split for split, _ in parsed)
    return any(
        split != other_split and (qualifier == other_qualifier or (all_have_keywords and not qualifier))
        for split, qualifier in with_keyword
        for other_split, other_qualifier in with_keyword
    )


def _find_split_directories(directories: set[Directory]) -> dict[Directory, SplitName]:
    """Return the directories that are not classes, but splits. That of `extra` or `seg_pred` is empty."""
    children: dict[Directory, set[str]] = defaultdict(set)
    image_depths: dict[Directory, set[int]] = defaultdict(set)
    for directory in directories:
        for depth, name in enumerate(directory):
            children[directory[:depth]].add(name)
            image_depths[directory[: depth + 1]].add(len(directory))
    found: dict[Directory, SplitName] = {}
    unpaired, class_names = [], set()
    for parent, names in sorted(children.items()):
        parsed = {(*parent, name): parse_split_name(name) for name in names}
        if _is_partition(names):
            splits = {path: name for path, name in parsed.items() if name.split}
            classes = {name for path in splits for name in children.get(path, ())}
            prefixes = tuple(f"{name.qualifier}_" for name in splits.values() if name.qualifier)
            for path in parsed.keys() - splits.keys():
                if classes & children.get(path, set()) or path[-1].startswith(prefixes):
                    found[path] = SplitName("", "")
            # Beside `train` and `test` alone, a name such as `train_photo` may be unrelated to them.
            has_train = any(name.lower() in ("train", "training") for name in names)
            is_mixed = len(splits) < len(parsed) and not any(
                split == "train" and (other_split, qualifier) in splits.values()
                for split, qualifier in splits.values()
                for other_split in ("validation", "test")
            )
            found |= {path: name for path, name in splits.items() if has_train or not (is_mixed and name.qualifier)}
        elif parent in found and names == {parent[-1]} and parent[-1].lower() not in SPLITS:
            found[*parent, parent[-1]] = found[parent]  # seg_train/seg_train
        else:
            keywords = [path for path in parsed if path[-1].lower() in SPLITS]
            sibling_depths = {depth for path in parsed.keys() - keywords for depth in image_depths[path]}
            unpaired += keywords
            # In bus/1.jpg, car/1.jpg and train/1.jpg, `train` has the same structure as its siblings.
            class_names |= {(len(path), path[-1].lower()) for path in keywords if image_depths[path] & sibling_depths}
    return found | {
        path: parse_split_name(path[-1]) for path in unpaired if (len(path), path[-1].lower()) not in class_names
    }


def find_images(files: list[SourceFile]) -> list[Item]:
    """Return an item for each file, with the source's own split if it has `train` and another."""
    names = [file.name for file in files]
    short_names = remove_common_directories(names, [name for name in names if has_image_suffix(name)])
    split_directories = _find_split_directories(_list_image_directories(files))
    splits = []
    for file, short_name in zip(files, short_names, strict=True):
        directory = _get_directory(file)
        first_depth = len(directory) - short_name.count("/") + 1
        ancestors = (directory[:depth] for depth in range(first_depth, len(directory) + 1))
        splits.append(next((split_directories[path].split for path in ancestors if path in split_directories), ""))
    has_split = "train" in splits and len(set(splits) - {""}) > 1
    return [
        Item(file.name, remove_suffix(short_name), file, split=split if has_split else "")
        for file, short_name, split in zip(files, short_names, splits, strict=True)
    ]


def _find_class_depth(directories: set[Directory]) -> int:
    """Return the first depth that has several directories, or else the greatest."""
    depth = 0
    while len({path[depth] for path in directories if len(path) > depth}) == 1:
        if all(len(path) <= depth + 1 for path in directories):
            break
        depth += 1
    return depth


def find_labelled_images(files: list[SourceFile]) -> list[Item | Skip]:
    image_directories = _list_image_directories(files)
    splits = _find_split_directories(image_directories)
    # Where trainA and trainB have no subdirectories, A and B are the classes.
    use_qualifiers = all(
        path in splits for path in image_directories if any(path[:end] in splits for end in range(len(path)))
    )

    def remove_splits(path: Directory) -> Directory:
        names = tuple(name for depth, name in enumerate(path, 1) if path[:depth] not in splits)
        qualifier = splits[path].qualifier if use_qualifiers and path in splits else ""
        return (*names, qualifier) if qualifier else names

    depth = _find_class_depth(set(map(remove_splits, image_directories)))
    paths = [remove_splits(_get_directory(file)) for file in files]
    return [
        item._replace(label=path[depth])
        if len(path) > depth
        else Skip(item.name, "not in a class directory", is_error=has_image_suffix(item.name))
        for item, path in zip(find_images(files), paths, strict=True)
    ]
