"""The model directory: `weights.safetensors` and `card.json`. Loading runs no code. See docs/formats.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ganline.config.errors import UserError
from ganline.io.files import compute_sha256, create_directory_atomically, read_card, write_json

FORMAT = 1
CARD = "card.json"
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class StoredModel:
    directory: Path
    card: dict[str, Any]

    @property
    def architecture(self) -> dict[str, Any]:
        return self.card["architecture"]

    @property
    def digest(self) -> str:
        return self.card["sha256"]

    @property
    def faces(self) -> Any:
        """How the training images were cropped: a `faces` value, `pad`, None for the centre, or `unknown`."""
        if dataset := self.card["data"].get("dataset"):
            return dataset.get("made", {}).get("faces") or dataset.get("made", {}).get("fit")
        faces = self.card["settings"].get("faces", "unknown")
        return None if faces == "none" else faces

    def load_tensors(self) -> dict[str, np.ndarray]:
        path = self.directory / WEIGHTS
        if not path.is_file():
            raise UserError(f"{path} is missing. Restore it, in a project with `dvc checkout`.")
        if (digest := compute_sha256(path)) != self.digest:
            raise UserError(
                f"{path}: its sha256 differs from the one in {CARD}. If you edited the weights, set `sha256` "
                f"there to {digest}. Otherwise restore the file, in a project with `dvc checkout`."
            )
        return safetensors.numpy.load_file(path)


def open_model(directory: Path | str, *kinds: str) -> StoredModel:
    """Read a model's card. If `kinds` are given, a model of another kind is rejected."""
    directory = Path(directory)
    card = read_card(directory / CARD, "a model", FORMAT)
    if kinds and card.get("kind") not in kinds:
        raise UserError(f"{directory} is a {card.get('kind')} model, and a {' or '.join(kinds)} model is needed here.")
    return StoredModel(directory, card)


def save_model(
    directory: Path,
    kind: str,
    tensors: dict[str, np.ndarray],
    *,
    architecture: dict[str, Any],
    settings: dict[str, Any],
    data: dict[str, dict[str, Any]],
    licences: list[str],
    trained: dict[str, Any] | None = None,
) -> None:
    """Write a model directory atomically. Equal arguments give equal bytes.

    Args:
        directory: The directory to create.
        kind: The model's name in the registry.
        tensors: The weights by name.
        architecture: The constructor arguments of each network.
        settings: The config that produced the model.
        data: The description of each training dataset, by config field.
        licences: Those not in `data`, such as a pretrained network's.
        trained: Statistics of the training run, if there was one.
    """
    all_licences = {*licences, *(licence for source in data.values() for licence in source["licences"])}
    with create_directory_atomically(directory) as temp_directory:
        contiguous = {name: np.require(tensor, np.float32, "C") for name, tensor in tensors.items()}
        (temp_directory / WEIGHTS).write_bytes(safetensors.numpy.save(contiguous))
        card = {
            "format": FORMAT,
            "kind": kind,
            "sha256": compute_sha256(temp_directory / WEIGHTS),
            "architecture": architecture,
            "settings": settings,
            "trained": trained,
            "data": data,
            "licences": sorted(all_licences),
        }
        write_json(temp_directory / CARD, card)
