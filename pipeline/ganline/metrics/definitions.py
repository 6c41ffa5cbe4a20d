"""The heading, the one-line definition and the number format of each metric."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MetricDefinition:
    title: str
    description: str  # one line, which says whether lower or higher is better
    number_format: str = ".3g"


# By key of the stored metrics, in the order of the report's columns. An evaluator adds its own.
COMMON_DEFINITIONS = {
    "kid": MetricDefinition(
        "KID",
        "Kernel distance between the features of generated and real images, unscaled, ± one standard error. "
        "Lower is better.",
    ),
    "kid_unchanged": MetricDefinition(
        "KID, unchanged", "KID of the inputs themselves: the value that a model has to beat."
    ),
    "fid": MetricDefinition(
        "FID", "Fréchet distance between the same features; biased upward in small sets. Lower is better.", ".1f"
    ),
    "fid_unchanged": MetricDefinition("FID, unchanged", "FID of the inputs themselves.", ".1f"),
    "precision": MetricDefinition(
        "Precision", "Fraction of generated images that are near a real one (fidelity). Higher is better.", ".2f"
    ),
    "recall": MetricDefinition(
        "Recall", "Fraction of real images that are near a generated one (diversity). Higher is better.", ".2f"
    ),
    "recall_unchanged": MetricDefinition("Recall, unchanged", "Recall of the inputs themselves.", ".2f"),
    "inception_score": MetricDefinition(
        "Inception Score",
        "Confidence and variety of the ImageNet classes predicted for the generated images. Higher is better.",
        ".2f",
    ),
}
