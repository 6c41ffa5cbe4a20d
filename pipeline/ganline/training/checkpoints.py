"""The checkpoint file: all that a run needs to resume, and the model that it has so far. See docs/formats.md."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from ganline.config.errors import UserError
from ganline.io.files import write_file_atomically
from ganline.io.model_store import save_model
from ganline.training.history import History

FORMAT = 2
TrainState = dict[str, Any]  # tensors, in dicts of any depth


class CorruptCheckpointError(UserError):
    """The file is truncated, or its checksum is wrong."""


@dataclass(frozen=True)
class ModelMetadata:
    """What a model's card says about its training run."""

    kind: str
    architecture: dict[str, Any]
    settings: dict[str, Any]
    data: dict[str, dict[str, Any]]
    licences: list[str]


class ExportedModel(NamedTuple):
    metadata: ModelMetadata
    tensors: dict[str, np.ndarray]
    trained: dict[str, Any]

    def save(self, directory: Path) -> None:
        card = asdict(self.metadata)
        save_model(directory, card.pop("kind"), self.tensors, trained=self.trained, **card)


class Snapshot(NamedTuple):
    state: TrainState
    kimg: float
    score: float | None


@dataclass
class Checkpoint:
    state: TrainState
    step: int = 0
    history: History = field(default_factory=History)
    previews: list[np.ndarray] = field(default_factory=list)
    best: Snapshot | None = None
    skipped_steps: int = 0  # by early stopping
    adopted: list[dict[str, Any]] = field(default_factory=list)  # each change that the run was resumed under
    model: ExportedModel | None = None  # format 1 has none


def flatten_state(state: TrainState, prefix: str = "") -> dict[str, np.ndarray]:
    flat: dict[str, np.ndarray] = {}
    for name, value in state.items():
        if isinstance(value, dict):
            flat |= flatten_state(value, f"{prefix}{name}/")
        else:
            flat[prefix + name] = np.require(value, requirements="C")
    return flat


def _unflatten_state(flat: dict[str, np.ndarray]) -> TrainState:
    state: TrainState = {}
    for path, value in flat.items():
        *parents, name = path.split("/")
        parent = state
        for key in parents:
            parent = parent.setdefault(key, {})
        parent[name] = value
    return state


def _compute_checksum(tensors: dict[str, np.ndarray], notes: str) -> str:
    checksum = zlib.crc32(notes.encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].tobytes(), zlib.crc32(name.encode(), checksum))
    return str(checksum)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            metadata = file.metadata()
        if _compute_checksum(tensors, metadata["notes"]) != metadata["crc32"]:
            raise ValueError("wrong checksum")
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        raise CorruptCheckpointError(f"{path} is corrupt ({error})") from error
    notes, stored = json.loads(metadata["notes"]), _unflatten_state(tensors)
    if notes["format"] > FORMAT:
        raise UserError(f"{path} has format {notes['format']}, and this ganline reads up to {FORMAT}. Upgrade it.")
    checkpoint = Checkpoint(
        stored["state"],
        notes["step"],
        History(**notes["history"]),
        [preview for _, preview in sorted(stored.get("previews", {}).items())],
        notes["best"] and Snapshot(stored["best"], *notes["best"]),
    )
    if notes["format"] > 1:
        checkpoint.skipped_steps, checkpoint.adopted = notes["skipped_steps"], notes["adopted"]
        checkpoint.model = ExportedModel(ModelMetadata(**notes["metadata"]), stored["model"], notes["trained"])
    return checkpoint


def write_checkpoint(path: Path, checkpoint: Checkpoint, model: ExportedModel) -> None:
    best = checkpoint.best
    previews = {f"{index:03d}": preview for index, preview in enumerate(checkpoint.previews)}
    tensors = flatten_state(
        {"state": checkpoint.state, "previews": previews, "best": best.state if best else {}, "model": model.tensors}
    )
    notes = json.dumps(
        {
            "format": FORMAT,
            "step": checkpoint.step,
            "history": asdict(checkpoint.history),
            "best": best and best[1:],
            "skipped_steps": checkpoint.skipped_steps,
            "adopted": checkpoint.adopted,
            "metadata": asdict(model.metadata),
            "trained": model.trained,
        }
    )
    metadata = {"notes": notes, "crc32": _compute_checksum(tensors, notes)}
    with write_file_atomically(path) as temp_path:
        temp_path.write_bytes(safetensors.numpy.save(tensors, metadata))
