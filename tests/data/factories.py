"""Small images and archives for the data tests, and a function that crops them."""

import csv
import io
import itertools
import json
import tarfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ganline.config.params import validate_config
from ganline.config.runtime import RuntimeConfig
from ganline.data.cropping.build import build_dataset
from ganline.data.cropping.config import DatasetConfig
from ganline.faces.crop import crop_faces
from ganline.io.images import crop_center_square, decode_image

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
_output_indices = itertools.count()


def make_image(seed, height=24, width=32, block=4):
    """Sharp random colour blocks, distinct for each seed."""
    blocks = np.random.default_rng(seed).integers(40, 256, (height // block, width // block, 3), np.uint8)
    return blocks.repeat(block, 0).repeat(block, 1)


def encode_image(image, kind="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def make_png(seed):
    return encode_image(make_image(seed))


def make_zip(files, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_tar(files, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def read_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


class CroppedDataset(NamedTuple):
    directory: Path
    report_directory: Path
    rows: list
    skipped: dict
    counts: dict

    @property
    def pixels(self):
        return [decode_image(row.image) for row in self.rows]


def crop_source(source, runtime=None, **settings):
    """Crop `source` into a new directory beside it."""
    output = source.with_name(f"set{next(_output_indices)}")
    report_directory = output.with_suffix(".report")
    settings = validate_config(DatasetConfig, {"path": source, "size": 16} | settings)
    result = build_dataset(settings, validate_config(RuntimeConfig, runtime or {}), output, report_directory)
    with (report_directory / "skipped.csv").open(encoding="utf-8", newline="") as file:
        skipped = {row["file"]: row["reason"] for row in csv.DictReader(file)}
    return CroppedDataset(
        output,
        report_directory,
        list(result.read_rows()),
        skipped,
        json.loads((report_directory / "counts.json").read_text()),
    )


def crop_image(pixels, size, faces):
    """The central square, or the largest face, as the crop stage computes it."""
    return crop_faces(pixels, size, faces, every=False)[0][0] if faces else crop_center_square(pixels, size)
