"""Initializing networks from a parent model of any size and classes, or from a pickle."""

from pathlib import Path
from typing import Any, NamedTuple

from ganline.config.errors import UserError
from ganline.config.inputs import ModelInfo
from ganline.io.files import compute_sha256
from ganline.io.model_store import CARD, WEIGHTS, open_model
from ganline.models.stylegan2.nvidia_formats import Tensors
from ganline.models.stylegan2.nvidia_import import LICENCE, convert_pickle

PICKLE_SUFFIXES = {".pkl", ".pickle", ".pt", ".pth"}
# By the name of a tensor, its axis that has one entry for each class.
CLASS_AXES = {
    "generator.embedding.kernel": 0,
    "discriminator.class_score.kernel": 1,
    "discriminator.class_score.bias": 0,
}


class Parent(NamedTuple):
    info: ModelInfo
    tensors: Tensors
    licences: list[str]


def _find_pickle(directory: Path) -> Path:
    paths = sorted(path for path in directory.iterdir() if PICKLE_SUFFIXES & set(path.suffixes))
    if len(paths) != 1:
        raise UserError(
            f"`init_from`: {directory} has no {CARD}, and {len(paths)} pickles (.pkl, .pt). "
            "Name a model directory, or one pickle."
        )
    return paths[0]


def load_parent(path: Path) -> Parent:
    """Read a model directory, a pickle, or a directory with one pickle, as `fetch` writes it."""
    if not path.exists():
        raise UserError(f"`init_from`: {path} does not exist. Check the path.")
    if (path / CARD).exists() or (path / WEIGHTS).exists():
        model = open_model(path)
        info = ModelInfo(path, model.card["kind"], model.architecture, model.digest)
        return Parent(info, model.load_tensors(), model.card["licences"])
    file = _find_pickle(path) if path.is_dir() else path
    architecture, tensors = convert_pickle(file)
    return Parent(ModelInfo(path, "stylegan2", architecture, compute_sha256(file)), tensors, [LICENCE])


def _get_parent_name(name: str, added_levels: int) -> str:
    """The discriminator's blocks are indexed from the largest size, so their indices shift with it."""
    match name.split("."):
        case ["discriminator", "blocks", index, *rest]:
            return ".".join(["discriminator", "blocks", str(int(index) - added_levels), *rest])
    return name


def transfer_tensors(parent: Parent, architecture: dict[str, Any], initial: Tensors) -> Tensors:
    """Return `initial`, the child's random tensors, with the parent's value wherever it has a matching one.

    Layers match by resolution, and classes by name. A new block's output layer starts at zero, so a larger child
    begins by generating its parent's images, upsampled.
    """
    child, source = architecture["generator"], parent.info.architecture["generator"]
    added_levels = len(child["widths"]) - len(source["widths"])
    parent_labels = {name: label for label, name in enumerate(source.get("classes", []))}
    tensors = {name: tensor.copy() for name, tensor in initial.items()}
    for name, tensor in tensors.items():
        stored = parent.tensors.get(_get_parent_name(name, added_levels))
        if stored is None:
            if name.startswith("generator.to_images.") and name.endswith(".kernel") and ".affine." not in name:
                tensor[...] = 0
        elif name in CLASS_AXES:
            for label, class_name in enumerate(child["classes"]):
                if class_name in parent_labels:
                    axis = CLASS_AXES[name]
                    tensor.swapaxes(0, axis)[label] = stored.swapaxes(0, axis)[parent_labels[class_name]]
        elif stored.shape == tensor.shape:
            tensor[...] = stored
        elif name == "generator.mapping.0.kernel":  # only one of the two is conditional
            tensor[: child["z_dim"]] = stored[: child["z_dim"]]
    return tensors
