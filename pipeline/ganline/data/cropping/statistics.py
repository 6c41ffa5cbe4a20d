"""Deduplication and statistics of a crop: kept and skipped inputs, and the check of `min_kept`."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ganline.config.errors import UserError
from ganline.data.cropping.config import DatasetConfig
from ganline.data.cropping.items import CropResult, Item, Skip
from ganline.data.tables import write_table
from ganline.io.dataset import Dataset, Row
from ganline.io.files import write_json
from ganline.io.image_grid import make_image_grid, save_png, tile_images
from ganline.io.images import resize_image

NEAR_DUPLICATE_THRESHOLD = 0.15  # maximum RMS difference, as a fraction of the frame's standard deviation
GRID_COLUMNS, GRID_ROWS, GRID_CLASSES, GRID_CELL_SIDE = 12, 8, 24, 128


class CropStatistics:
    """Receives the outcomes in item order, so that the first of two duplicates is always kept."""

    def __init__(self, skips: list[Skip]) -> None:
        self.skips = list(skips)
        self.usable: set[str] = set()
        self.unusable = {skip.name for skip in skips if skip.is_error}
        self.enlarged_count = 0
        self.counts: Counter[tuple[str, str]] = Counter()
        self._names_by_digest: dict[str, str] = {}
        self._ids: Counter[str] = Counter()
        self._thumbnails: list[tuple[str, np.ndarray]] = []
        self._brightness: list[float] = []

    def _find_duplicate(self, result: CropResult) -> str:
        if result.digest in self._names_by_digest:
            return f"duplicate of {self._names_by_digest[result.digest]}"
        if result.thumbnail is not None:
            thumbnail = result.thumbnail.astype(float)
            limit = NEAR_DUPLICATE_THRESHOLD * thumbnail.std((0, 1)).mean()
            # Frames differ by at least as much as their means do, which rules out most at once.
            for index in np.flatnonzero(np.abs(np.array(self._brightness) - thumbnail.mean()) <= limit):
                name, other = self._thumbnails[index]
                if np.square(thumbnail - other).mean() <= limit**2:
                    return f"near-duplicate of {name}"
            self._thumbnails.append((result.name, result.thumbnail))
            self._brightness.append(thumbnail.mean())
        self._names_by_digest[result.digest] = result.name
        return ""

    def _make_id_unique(self, row: Row) -> Row:
        """a.jpg and a.png would both have the id `a`."""
        base_id = row.id
        while self._ids[row.id]:
            self._ids[base_id] += 1
            row = row._replace(id=f"{base_id}~{self._ids[base_id]}")
        self._ids[row.id] += 1
        return row

    def add_outcome(self, item: Item, outcome: CropResult | Skip) -> list[Row]:
        if isinstance(outcome, Skip):
            self.skips.append(outcome)
            if outcome.is_error:
                self.unusable.add(item.name)
            return []
        self.usable.add(item.name)
        if reason := self._find_duplicate(outcome):
            self.skips.append(Skip(outcome.name, reason))
            return []
        self.enlarged_count += outcome.is_enlarged
        self.counts.update((row.label, row.split) for row in outcome.rows)
        return [self._make_id_unique(row) for row in outcome.rows]

    def require_min_kept(self, config: DatasetConfig) -> None:
        usable, total = len(self.usable), len(self.usable | self.unusable)
        if usable and usable >= config.min_kept * total:
            return
        skips = [skip for skip in self.skips if skip.is_error] or self.skips
        examples = "".join(f"\n  {skip.name}: {skip.reason}" for skip in skips[:5])
        if usable:
            raise UserError(
                f"Only {usable} of the {total} images or videos in {config.path} can be used. "
                f"Replace the others, or lower min_kept to accept that. For example:{examples}"
            )
        raise UserError(
            f"Nothing in {config.path} can be used with layout `{config.layout}`. Check the path and the "
            f"layout.{' For example:' + examples if examples else ' It contains no images.'}"
        )

    def compute_totals(self) -> dict[str, Any]:
        splits: Counter[str] = Counter()
        classes: dict[str, dict[str, int]] = {}
        for (label, split), count in sorted(self.counts.items()):
            splits[split] += count
            if label:
                classes.setdefault(label, {})[split] = count
        return {
            "count": splits.total(),
            "skipped": len(self.skips),
            "enlarged": self.enlarged_count,
            "splits": dict(sorted(splits.items())),
            "classes": classes,
        }

    def write_report(self, directory: Path, dataset: Dataset) -> None:
        write_json(directory / "counts.json", self.compute_totals())
        write_table(directory / "skipped.csv", ("file", "reason"), (skip[:2] for skip in self.skips))
        save_png(directory / "sheet.png", make_preview_grid(dataset))


def make_preview_grid(dataset: Dataset) -> np.ndarray:
    """A row for each class, in the order of counts.json; without classes, a sample of the dataset."""
    classes = dataset.classes[:GRID_CLASSES]
    groups = [dataset.select_indices(limit=GRID_COLUMNS, label=label) for label in classes]
    groups = groups or [dataset.select_indices(limit=GRID_COLUMNS * GRID_ROWS)]
    indices = sorted(index for group in groups for index in group)
    side = min(dataset.size, GRID_CELL_SIDE)
    cells = dict(zip(indices, (resize_image(p, side, side) for _, p in dataset.decode_rows(indices)), strict=True))
    rows = [[cells[index] for index in group] for group in groups]
    return make_image_grid(rows) if classes else tile_images(rows[0], GRID_COLUMNS)
