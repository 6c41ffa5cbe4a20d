"""The dataset on which `ganline benchmark` trains an encoder."""

from pathlib import Path

from ganline.models.encoder.config import PairsConfig
from ganline.models.encoder.pairs import sample_pairs

PAIR_COUNT = 32


def write_pairs(models: dict[str, Path], output_directory: Path) -> None:
    sample_pairs(PairsConfig(generator=models["generator"], count=PAIR_COUNT, holdout=0), output_directory)
