"""Converting a pickle from NVIDIA's trainers, or a rosinality checkpoint, to a model directory."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ganline.config.errors import UserError
from ganline.io.model_store import save_model
from ganline.io.pickles import read_pickle
from ganline.models.stylegan2.nvidia_formats import (
    DEFAULT_LR_MULTIPLIER,
    Network,
    Tensors,
    UnsupportedNetworkError,
    read_network,
    require_default_filter,
    require_default_option,
    select_networks,
)
from ganline.models.stylegan2.rosinality_format import read_rosinality_networks

logger = logging.getLogger(__name__)

LICENCE = "Imported from a pickle: its publisher's terms apply (NVIDIA's own networks are non-commercial)"
W_AVG_SAMPLES = 10_000
# Each maps a suffix of NVIDIA's tensor names to ganline's.
DENSE_SUFFIXES = {"weight": "kernel", "bias": "bias"}
MODULATED_SUFFIXES = DENSE_SUFFIXES | {"affine.weight": "affine.kernel", "affine.bias": "affine.bias"}
NOISY_SUFFIXES = MODULATED_SUFFIXES | {"noise_strength": "noise_strength", "noise_const": "fixed_noise"}

type Architecture = dict[str, Any]
type LayerTable = list[tuple[str, str, dict[str, str]]]  # NVIDIA's name, ganline's name, the suffixes


def _list_tensor_names(layers: LayerTable, prefix: str) -> dict[str, str]:
    return {
        f"{source}.{source_suffix}": f"{prefix}.{target}.{target_suffix}"
        for source, target, suffixes in layers
        for source_suffix, target_suffix in suffixes.items()
    }


def list_generator_names(sizes: list[int], mapping_layers: int, is_conditional: bool) -> dict[str, str]:
    """Map NVIDIA's tensor names to ganline's, for a generator with blocks of these `sizes`."""
    layers = [(f"mapping.fc{index}", f"mapping.{index}", DENSE_SUFFIXES) for index in range(mapping_layers)]
    layers += [("mapping.embed", "embedding", DENSE_SUFFIXES)] if is_conditional else []
    for level, size in enumerate(sizes):
        layers += [(f"synthesis.b{size}.conv0", f"ups.{level - 1}", NOISY_SUFFIXES)] if level else []
        layers.append((f"synthesis.b{size}.conv1", f"convs.{level}", NOISY_SUFFIXES))
        layers.append((f"synthesis.b{size}.torgb", f"to_images.{level}", MODULATED_SUFFIXES))
    names = {"mapping.w_avg": "generator.w_avg", "synthesis.b4.const": "generator.constant"}
    return names | _list_tensor_names(layers, "generator")


def _list_discriminator_names(sizes: list[int], is_conditional: bool) -> dict[str, str]:
    layers = [(f"b{sizes[-1]}.fromrgb", "from_image", DENSE_SUFFIXES)]
    for index, size in enumerate(reversed(sizes[1:])):
        layers.append((f"b{size}.conv0", f"blocks.{index}.conv", DENSE_SUFFIXES))
        layers.append((f"b{size}.conv1", f"blocks.{index}.down", DENSE_SUFFIXES))
        layers.append((f"b{size}.skip", f"blocks.{index}.skip", {"weight": "kernel"}))
    for source, target in (("conv", "conv"), ("fc", "dense"), ("out", "score")):
        layers.append((f"b4.{source}", target, DENSE_SUFFIXES))
    layers += [("b4.class_out", "class_score", DENSE_SUFFIXES)] if is_conditional else []
    return _list_tensor_names(layers, "discriminator")


def get_transposition(name: str, rank: int) -> tuple[int, ...]:
    """Return the axes that transpose NVIDIA's tensor `name` to ganline's channels-last layout."""
    if name.endswith(".weight"):
        return (2, 3, 1, 0) if rank == 4 else (1, 0)
    return (1, 2, 0) if name.endswith(".const") else tuple(range(rank))


def _rename_tensors(source: Tensors, names: dict[str, str]) -> Tensors:
    """Convert the tensors in `names`, and reject a network that lacks one or has another layer."""
    for name, tensor in source.items():
        if name.endswith("resample_filter"):
            require_default_filter("resample_filter", tensor)
        elif name.endswith(".weight") and name not in names:
            raise UnsupportedNetworkError(f"has an unsupported architecture, with the extra tensor {name}")
        elif name.endswith((".conv0.weight", ".conv1.weight")):
            require_default_option("kernel_size", tensor.shape[2:], (3, 3))
    if missing := [name for name in names if name not in source]:
        raise UnsupportedNetworkError(f"has an unsupported architecture, without the tensor {missing[0]}")
    return {
        target: source[name].transpose(get_transposition(name, source[name].ndim)) for name, target in names.items()
    }


def _list_mapping_weights(tensors: Tensors) -> list[np.ndarray]:
    return [tensors[name] for index in range(64) if (name := f"mapping.fc{index}.weight") in tensors]


def _apply_mapping(tensors: Tensors, z: np.ndarray | None, labels: np.ndarray) -> np.ndarray:
    """Run NVIDIA's mapping network in NumPy. A discriminator's has no `z`; an unconditional one ignores `labels`."""
    inputs = [] if z is None else [z]
    if (embedding := tensors.get("mapping.embed.weight")) is not None:
        class_count = embedding.shape[1]
        inputs.append(embedding.T[labels % class_count] / np.sqrt(class_count) + tensors["mapping.embed.bias"])
    w = np.concatenate([x / np.sqrt(np.square(x).mean(axis=1, keepdims=True) + 1e-8) for x in inputs], axis=1)
    for index, weight in enumerate(_list_mapping_weights(tensors)):
        w = (w @ weight.T / np.sqrt(weight.shape[1]) + tensors[f"mapping.fc{index}.bias"]) * DEFAULT_LR_MULTIPLIER
        w = np.maximum(w, 0.2 * w) * np.sqrt(2)
    return w


def _fold_class_mapping(source: Tensors) -> Tensors:
    """A conditional discriminator's tensors, with its mapping network folded into one output for each class."""
    table = _apply_mapping(source, None, np.arange(source["mapping.embed.weight"].shape[1]))
    table /= np.sqrt(table.shape[1])
    folded = {name: tensor for name, tensor in source.items() if not name.startswith("mapping.")}
    for suffix in DENSE_SUFFIXES:
        output = source[f"b4.out.{suffix}"]
        folded |= {f"b4.out.{suffix}": np.zeros_like(output[:1]), f"b4.class_out.{suffix}": table @ output}
    return folded


def _convert_generator(network: Network) -> tuple[Architecture, Tensors]:
    source = dict(network.tensors)
    sizes = [2**power for power in range(2, 14) if f"synthesis.b{2**power}.conv1.weight" in source]
    mapping = _list_mapping_weights(source)
    if not sizes or not mapping:
        raise UnsupportedNetworkError("is not a StyleGAN2 generator")
    require_default_option("layer_features", len(mapping[0]), len(mapping[-1]))
    embedding_dim = len(source.get("mapping.embed.weight", ()))
    require_default_option("embed_features", embedding_dim or len(mapping[-1]), len(mapping[-1]))
    z_dim = mapping[0].shape[1] - embedding_dim
    names = list_generator_names(sizes, len(mapping), embedding_dim > 0)
    # With use_noise=False the strength is 0. The maps are still random, for fine-tuning and projection.
    random = np.random.default_rng(0)
    for size in sizes:
        for layer in (f"synthesis.b{size}.conv0", f"synthesis.b{size}.conv1"):
            source.setdefault(f"{layer}.noise_strength", np.zeros(()))
            source.setdefault(f"{layer}.noise_const", random.standard_normal((size, size)))
    if "mapping.w_avg" not in source:
        z = np.random.default_rng(0).standard_normal((W_AVG_SAMPLES, z_dim))
        source["mapping.w_avg"] = _apply_mapping(source, z, np.arange(len(z))).mean(axis=0)
    tensors = _rename_tensors(source, names)
    require_default_option("the constant input's size", tensors["generator.constant"].shape[:2], (4, 4))
    architecture = {
        "widths": [len(source[f"synthesis.b{size}.conv1.bias"]) for size in sizes],
        "channels": len(source["synthesis.b4.torgb.bias"]),
        "z_dim": z_dim,
        "w_dim": len(mapping[-1]),
        "mapping_layers": len(mapping),
        "clamp": network.clamp,
    }
    return architecture, tensors


def _convert_discriminator(network: Network, level_count: int, class_count: int) -> tuple[Architecture, Tensors]:
    source, sizes = network.tensors, [4 << level for level in range(level_count)]
    if "mapping.embed.weight" in source:
        source = _fold_class_mapping(source)
    require_default_option("c_dim", len(source.get("b4.class_out.bias", ())), class_count)
    tensors = _rename_tensors(source, _list_discriminator_names(sizes, class_count > 0))
    outputs, inputs = source["b4.conv.weight"].shape[:2]
    require_default_option("mbstd_num_channels", inputs - outputs, 1)
    dense = tensors["discriminator.dense.kernel"]  # NVIDIA flattens in (channel, y, x) order
    by_pixel = dense.reshape(-1, 16, dense.shape[1]).swapaxes(0, 1)
    tensors["discriminator.dense.kernel"] = by_pixel.reshape(dense.shape)
    widths = [outputs, *(len(source[f"b{size}.conv0.bias"]) for size in sizes[1:])]
    channels = source[f"b{sizes[-1]}.fromrgb.weight"].shape[1]
    return {"widths": widths, "channels": channels, "clamp": network.clamp}, tensors


def convert_pickle(path: Path, classes: Sequence[str] | None = None) -> tuple[Architecture, Tensors]:
    """Return the architecture and tensors of a pickle's EMA generator and its discriminator. It runs no code."""
    content = read_pickle(path)
    generator, discriminator = read_rosinality_networks(content) or select_networks(content)
    architecture: Architecture = {"generator": None, "discriminator": None}
    try:
        architecture["generator"], tensors = _convert_generator(read_network(generator))
    except UnsupportedNetworkError as reason:
        raise UserError(f"{path} cannot be imported: it {reason}.") from None
    class_count = len(tensors.get("generator.embedding.kernel", ()))
    if classes is not None and not len(classes) == len(set(classes) - {""}) == class_count:
        raise UserError(f"{path} has {class_count} classes, so --classes needs {class_count} distinct names.")
    if discriminator is not None:
        try:
            level_count = len(architecture["generator"]["widths"])
            architecture["discriminator"], converted = _convert_discriminator(
                read_network(discriminator), level_count, class_count
            )
            tensors |= converted
        except UnsupportedNetworkError as reason:
            logger.warning("%s: the discriminator is omitted, because it %s.", path, reason)
    if class_count:
        for arguments in filter(None, architecture.values()):
            arguments["classes"] = list(classes or map(str, range(class_count)))
    return architecture, tensors


def import_pickle(
    path: Path,
    output_directory: Path,
    faces: Literal["none", "dlib", "anime"] | None = None,
    classes: Sequence[str] | None = None,
) -> None:
    """Save a pickle's networks as a model.

    Args:
        path: The pickle, which may be compressed.
        output_directory: The model directory to create.
        faces: How the training images were cropped, or None if that is unknown.
        classes: The names of a conditional network's classes. Default: their indices.
    """
    architecture, tensors = convert_pickle(path, classes)
    settings = {"imported_from": path.name} | ({"faces": faces} if faces else {})
    card: dict[str, Any] = {"architecture": architecture, "settings": settings, "data": {}}
    save_model(output_directory, "stylegan2", tensors, licences=[LICENCE], **card)
