"""Where a run's metrics are stored: all of them for the report, and a few headlines for DVC's tables."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ganline.io.files import write_json
from ganline.metrics.diagnostics import list_metric_warnings

RESULTS_DIRECTORY = Path("results")
HEADLINE_KEYS = ("kid", "kid_unchanged", "fid", "precision", "recall", "lpips", "psnr")

logger = logging.getLogger(__name__)


def get_metrics_path(section: str, name: str) -> Path:
    return RESULTS_DIRECTORY / "metrics" / section / f"{name}.json"


def save_metrics(section: str, name: str, metrics: dict[str, Any], extra_keys: Iterable[str] = ()) -> None:
    """Write a run's metrics. Its headlines are those of `HEADLINE_KEYS` and `extra_keys` that it has."""
    write_json(get_metrics_path(section, name), metrics)
    keys = [key for key in (*HEADLINE_KEYS, *extra_keys) if isinstance(metrics.get(key), int | float)]
    headlines = {key: float(f"{metrics[key]:.4g}") for key in keys}
    write_json(RESULTS_DIRECTORY / "headlines" / section / f"{name}.json", headlines)
    logger.info("%s %s: %s", section, name, ", ".join(f"{key} {value}" for key, value in headlines.items()))
    for warning in list_metric_warnings(metrics):
        logger.warning("%s %s: %s", section, name, warning)
