"""Build a dataset from raw files."""

import functools
import logging
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from ganline.config.errors import UserError
from ganline.config.runtime import RuntimeConfig
from ganline.data.cropping.config import DatasetConfig
from ganline.data.cropping.embedding import embed_inputs
from ganline.data.cropping.items import Item, Span
from ganline.data.cropping.layouts import find_items
from ganline.data.cropping.statistics import CropStatistics
from ganline.data.cropping.worker import crop_batch
from ganline.data.parallel import map_in_order
from ganline.faces.models import resolve_model_path
from ganline.io.archives import SourceFile
from ganline.io.dataset import Dataset, Row, write_dataset
from ganline.io.files import create_directory_atomically, create_temp_directory, require_unused_path

logger = logging.getLogger(__name__)

BATCH_BYTES = 8 << 20
BATCH_ITEMS = 128
BATCH_FACES = 8


def _make_batches(items: list[Item], config: DatasetConfig) -> list[list[Item]]:
    """A batch is at most about one second of work, or one span of a video."""
    output_bytes = max(config.crops, 1) * config.size**2 * config.channels
    max_items = BATCH_FACES if config.faces else BATCH_ITEMS
    batches: list[list[Item]] = []
    batch_bytes = BATCH_BYTES
    for item in items:
        if batch_bytes >= BATCH_BYTES or len(batches[-1]) == max_items or isinstance(item.content, Span):
            batches.append([])
            batch_bytes = 0
        batches[-1].append(item)
        batch_bytes += output_bytes + (item.content.size if isinstance(item.content, SourceFile) else 0)
    return batches


def _generate_rows(
    items: list[Item], statistics: CropStatistics, config: DatasetConfig, runtime: RuntimeConfig, temp_directory: Path
) -> Generator[Row]:
    batches = _make_batches(items, config)
    results = map_in_order(functools.partial(crop_batch, config), batches, runtime, temp_directory, embed_inputs)
    unit = "minute" if config.layout == "film" else "file"
    with closing(results), tqdm(total=len(items), desc="crop", unit=f" {unit}s", disable=None) as progress:
        for batch, result in zip(batches, results, strict=True):
            for item, outcomes in zip(batch, result, strict=True):
                for outcome in outcomes:
                    yield from statistics.add_outcome(item, outcome)
            progress.update(len(batch))
    statistics.require_min_kept(config)


def _format_summary(
    statistics: CropStatistics, config: DatasetConfig, output_directory: Path, report_directory: Path
) -> str:
    totals = statistics.compute_totals()
    splits = ", ".join(f"{count} {split}" for split, count in totals["splits"].items())
    lines = [f"{output_directory}: {totals['count']} images ({splits}). See {report_directory / 'sheet.png'}."]
    if statistics.skips:
        lines.append(f"{len(statistics.skips)} skipped; {report_directory / 'skipped.csv'} gives the reasons.")
    if statistics.enlarged_count:
        lines.append(
            f"{statistics.enlarged_count} were under {config.size} pixels and were enlarged; min_size skips those."
        )
    return "\n".join(lines)


def build_dataset(
    config: DatasetConfig, runtime: RuntimeConfig, output_directory: Path, report_directory: Path
) -> Dataset:
    """Write the dataset, and its image grid, counts and skipped files. On failure, neither is written."""
    if not config.path.exists():
        raise UserError(config.format_missing_path_error())
    require_unused_path(output_directory)
    require_unused_path(report_directory)
    if config.path.resolve() in (output_directory.resolve(), *output_directory.resolve().parents):
        raise UserError(f"{output_directory} is inside its source, {config.path}. Name another output.")
    if config.faces:
        resolve_model_path(config.faces)  # download once, and fail before any work
    provenance = config.model_dump(mode="json", include={"layout", "faces", "every_face", "crops", "window"})
    if config.fit != "crop":  # the default is not recorded, so that existing datasets keep their digest
        provenance["fit"] = config.fit
    with (
        create_temp_directory(output_directory) as temp_directory,
        create_directory_atomically(report_directory) as partial_report,
        create_directory_atomically(output_directory) as partial,
    ):
        items, skips = find_items(config, temp_directory)
        statistics = CropStatistics(skips)
        with closing(_generate_rows(items, statistics, config, runtime, temp_directory)) as rows:
            dataset = write_dataset(partial, rows, size=config.size, channels=config.channels, provenance=provenance)
        statistics.write_report(partial_report, dataset)
    logger.info("%s", _format_summary(statistics, config, output_directory, report_directory))
    return Dataset(output_directory)
