"""Plain statements of the failures that a run's metrics reveal."""

from collections.abc import Mapping
from typing import Any

COLLAPSE_THRESHOLD = 0.1  # of recall, and of precision


def list_metric_warnings(metrics: Mapping[str, Any]) -> list[str]:
    warnings = []
    if {"kid", "kid_unchanged"} <= metrics.keys():
        kid, kid_error, kid_unchanged = metrics["kid"], metrics.get("kid_error", 0), metrics["kid_unchanged"]
        if kid + kid_error >= kid_unchanged:
            warnings.append(
                f"No better than its unchanged input: KID is {kid:.3g} ± {kid_error:.2g}, and the input's is "
                f"{kid_unchanged:.3g}."
            )
    if not warnings and metrics.get("dinov2_kid", 0) >= metrics.get("dinov2_kid_unchanged", float("inf")):
        warnings.append(
            f"No better than its unchanged input by DINOv2: the distance is {metrics['dinov2_kid']:.3g}, and the "
            f"input's is {metrics['dinov2_kid_unchanged']:.3g}."
        )
    # A translation keeps the content of its input, so its recall is low without any collapse if the input's is.
    input_recall = metrics.get("recall_unchanged", 0 if "kid_unchanged" in metrics else 1)
    if (recall := metrics.get("recall", 1)) < min(COLLAPSE_THRESHOLD, input_recall / 2):
        if (precision := metrics.get("precision", 1)) < COLLAPSE_THRESHOLD:
            warnings.append(
                f"Recall is {recall:.2f} and precision {precision:.2f}: the generated images do not resemble the "
                "real ones. The model has collapsed or needs more training."
            )
        else:
            warnings.append(
                f"Recall is {recall:.2f}, which indicates mode collapse: the generated images cover little of the "
                "variety of the real ones."
            )
    return warnings
