"""The `fer2013` and `ckplus` layouts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from ganline.config.errors import UserError
from ganline.data.credits import Credit
from ganline.data.cropping.config import DatasetConfig
from ganline.data.cropping.directories import find_images
from ganline.data.cropping.items import Item, Skip
from ganline.data.cropping.labels import require_classes
from ganline.data.splits import SPLITS
from ganline.data.tables import MissingColumnsError, read_table
from ganline.io.archives import SourceFile
from ganline.io.inputs import has_image_suffix

# Each dataset's own class names, in the order of its codes.
FER2013_CLASSES = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
CKPLUS_CLASSES = ("neutral", "anger", "contempt", "disgust", "fear", "happy", "sadness", "surprise")
SYNONYMS = (
    {"angry", "anger"},
    {"disgust", "disgusted"},
    {"fear", "fearful"},
    {"happy", "happiness"},
    {"sad", "sadness"},
    {"surprise", "surprised"},
)
FER_SIDE = 48
CK_FRAME = re.compile(r"(S\d{3})_(\d{3})_(\d{8})(_emotion)?", re.IGNORECASE)


def _parse_emotion(text: str, names: tuple[str, ...]) -> str:
    """Return the entry of `names` for a word or a numeric code, or "" if there is none."""
    word = text.strip().lower()
    try:
        code = float(word.replace(",", "."))
    except ValueError:
        synonyms = next((group for group in SYNONYMS if word in group), {word})
        return next((name for name in names if name in synonyms), "")
    return names[int(code)] if code in range(len(names)) else ""


def list_expression_classes(config: DatasetConfig) -> list[str] | None:
    """The classes that the dataset can have, as it will spell them; None for a layout other than these two."""
    if not (names := {"fer2013": FER2013_CLASSES, "ckplus": CKPLUS_CLASSES}.get(config.layout)):
        return None
    return sorted({_parse_emotion(name, names) or name for name in config.classes or names})


def _parse_fer_row(name: str, row_id: str, row: dict[str, str]) -> Item | Skip:
    usage = re.sub(r"[\s_-]", "", row.get("usage", "").lower())
    if not (label := _parse_emotion(row["emotion"], FER2013_CLASSES)):
        return Skip(name, f"its emotion is {row['emotion'][:20]!r}, not a code from 0 to 6", is_error=True)
    if usage and usage not in SPLITS:
        return Skip(name, f"its Usage is {row['usage'][:20]!r}, not Training, PublicTest or PrivateTest", True)
    try:
        pixels = np.loadtxt([" ".join(row["pixels"].split()) or "none"], np.uint8).reshape(FER_SIDE, FER_SIDE, 1)
    except ValueError:
        return Skip(name, f"its pixels are not {FER_SIDE**2} integers from 0 to 255", is_error=True)
    return Item(name, row_id, pixels, label, SPLITS.get(usage, ""))


def _read_fer_table(file: SourceFile, temp_directory: Path) -> list[Item | Skip]:
    table = read_table(file.materialize_file(temp_directory), {"emotion", "pixels"}, file.name)
    rows = table.to_dict("index").items()
    return [_parse_fer_row(f"{file.name}, line {line}", f"{n:05d}", row) for n, (line, row) in enumerate(rows)]


def _read_fer_tables(files: list[SourceFile], temp_directory: Path) -> list[Item | Skip]:
    """The competition's download has each face several times: a table with Usage is the whole dataset."""
    tables: dict[str, list[Item | Skip]] = {}
    others: list[Item | Skip] = []
    for file in files:
        try:
            tables[file.name] = _read_fer_table(file, temp_directory)
        except MissingColumnsError as error:
            others.append(Skip(file.name, str(error)))
    complete_tables = [rows for rows in tables.values() if any(isinstance(row, Item) and row.split for row in rows)]
    found = complete_tables or list(tables.values())
    if len(found) > 1 and not complete_tables:  # such as train.csv beside test.csv
        stems = (PurePosixPath(name).stem.lower() for name in tables)
        found = [
            [
                row._replace(id=f"{stem}/{row.id}", split=SPLITS.get(stem, "")) if isinstance(row, Item) else row
                for row in rows
            ]
            for stem, rows in zip(stems, found, strict=True)
        ]
    return [row for rows in found for row in rows] + others


def find_fer2013_items(files: list[SourceFile], temp_directory: Path) -> list[Item | Skip]:
    tables = [file for file in files if len(files) == 1 or file.name.lower().endswith((".csv", ".tsv"))]
    found = _read_fer_tables(tables, temp_directory)
    if any(isinstance(row, Item) for row in found):
        return found
    for item in find_images([file for file in files if file not in tables]):
        if label := _parse_emotion(PurePosixPath(item.name).parent.name, FER2013_CLASSES):
            found.append(item._replace(label=label))
        else:
            found.append(Skip(item.name, "not in an emotion directory", is_error=has_image_suffix(item.name)))
    return found


def _select_ck_frames(frames: list[SourceFile], label: str, config: DatasetConfig) -> Iterator[Item]:
    selected = [(file, label) for file in frames[-config.peak_frames :]]
    includes_neutral = "neutral" in (_parse_emotion(name, CKPLUS_CLASSES) for name in config.classes or ())
    if includes_neutral and len(frames) > config.peak_frames and "_00000001" in frames[0].name:
        selected.insert(0, (frames[0], "neutral"))
    for file, name in selected:
        frame = PurePosixPath(file.name).stem.upper()
        yield Item(file.name, frame, file, name, credit=Credit(subject=frame[:4]))


def find_ckplus_items(files: list[SourceFile], config: DatasetConfig) -> list[Item | Skip]:
    """A sequence runs from a neutral face to its labelled peak. Kaggle's copy has only peaks, in directories."""
    sequences: dict[tuple[str, str], dict[str, SourceFile]] = defaultdict(dict)
    codes: dict[tuple[str, str], str] = {}
    found: list[Item | Skip] = []
    for file in files:
        path = PurePosixPath(file.name)
        if match := CK_FRAME.fullmatch(path.stem):
            key = (match[1].upper(), match[2])
            if match[4]:
                codes[key] = file.read(100).decode("utf-8-sig", "replace")
            else:
                sequences[key].setdefault(match[3], file)  # Kaggle's archive holds every frame twice
        elif has_image_suffix(file.name):
            found.append(Skip(file.name, "not named like S005_001_00000011.png", is_error=True))
    for key, numbered in sorted(sequences.items()):
        frames = [numbered[number] for number in sorted(numbered)]
        last = frames[-1].name
        if key in codes:
            label = _parse_emotion(codes[key], CKPLUS_CLASSES)
        else:  # by name only: 001 is a sequence directory, not a code
            label = _parse_emotion(re.sub(r"\d", "", PurePosixPath(last).parent.name), CKPLUS_CLASSES)
        if label:
            found += _select_ck_frames(frames, label, config)
        elif key in codes:
            found.append(Skip(last, f"its label is {codes[key].strip()!r}, not a code from 0 to 7", is_error=True))
        else:
            found.append(Skip(last, "its sequence has no emotion label"))
    if sequences and not codes and not any(isinstance(item, Item) for item in found):
        raise UserError(f"{config.path} has CK+'s frames but no labels. Put Emotion_labels.zip beside them.")
    return found


def select_emotions(found: list[Item | Skip], config: DatasetConfig) -> list[Item | Skip]:
    """Keep the items of `config.classes`, in either dataset's spelling, and every skip."""
    available = {item.label for item in found if isinstance(item, Item)}
    if not (config.classes and available):
        return found
    names = FER2013_CLASSES if config.layout == "fer2013" else CKPLUS_CLASSES
    selected = {_parse_emotion(name, names) or name.casefold() for name in config.classes}
    require_classes(selected, available, config)
    return [entry for entry in found if isinstance(entry, Skip) or entry.label in selected]
