"""Checkpoints of rosinality/stylegan2-pytorch, read into NVIDIA's tensor names and layouts."""

import logging
import re
from typing import Any

import numpy as np

from ganline.io.pickles import get_array, get_arrays
from ganline.models.stylegan2.nvidia_formats import DEFAULT_LR_MULTIPLIER, Network, Tensors

logger = logging.getLogger(__name__)

GENERATOR_SUFFIXES = {
    "conv.weight": "weight",
    "conv.modulation.weight": "affine.weight",
    "conv.modulation.bias": "affine.bias",
    "conv.blur.kernel": "resample_filter",
    "upsample.kernel": "resample_filter",
    "noise.weight": "noise_strength",
    "activate.bias": "bias",
}
DISCRIMINATOR_LAYERS = {"conv1": "conv0", "conv2": "conv1", "skip": "skip"}


def _get_conv_name(index: int) -> str:
    """Return NVIDIA's name of the generator's `index`-th convolution."""
    return f"synthesis.b{4 << (index + 1) // 2}.conv{1 - index % 2}"


def _convert_generator_name(name: str) -> str:
    match name.split("."):
        case ["style", index, suffix]:  # module 0 is the normalization
            return f"mapping.fc{int(index) - 1}.{suffix}"
        case ["input", "input"]:
            return "synthesis.b4.const"
        case ["noises", buffer]:
            return f"{_get_conv_name(int(buffer.removeprefix('noise_')))}.noise_const"
        case ["conv1", *parts]:
            layer = _get_conv_name(0)
        case ["convs", index, *parts]:
            layer = _get_conv_name(int(index) + 1)
        case ["to_rgb1", *parts]:
            layer = "synthesis.b4.torgb"
        case ["to_rgbs", index, *parts]:
            layer = f"synthesis.b{8 << int(index)}.torgb"
        case _:
            return name
    suffix = ".".join(parts)
    return f"{layer}.{GENERATOR_SUFFIXES.get(suffix, suffix)}"


def _reshape_generator_tensor(name: str, tensor: np.ndarray) -> np.ndarray:
    """Remove the singleton axes that exist only for broadcasting."""
    if name.endswith(".bias"):
        return tensor.ravel()
    if name.endswith((".noise_const", ".noise_strength")):
        return tensor.squeeze()
    return tensor[0] if name.endswith(".const") or tensor.ndim == 5 else tensor


def _convert_discriminator_name(name: str, size: int) -> str:
    match name.replace(".kernel", ".resample_filter").split("."):
        case ["convs", "0", _, suffix]:
            return f"b{size}.fromrgb.{suffix}"
        case ["convs", index, layer, _, suffix] if layer in DISCRIMINATOR_LAYERS:
            return f"b{size >> int(index) - 1}.{DISCRIMINATOR_LAYERS[layer]}.{suffix}"
        case ["final_conv", _, suffix]:
            return f"b4.conv.{suffix}"
        case ["final_linear", "0" | "1" as index, suffix]:
            return f"b4.{('fc', 'out')[int(index)]}.{suffix}"
    return name


def _read_state_dict(state_dict: Any) -> Tensors:
    """Return float32 tensors, without the prefix that DataParallel adds to their names."""
    arrays = get_arrays(state_dict)
    return {name.removeprefix("module."): array.astype(np.float32) for name, array in arrays.items()}


def _check_lr_multiplier(generator: Tensors) -> None:
    """Warn if `lr_mlp` was not the default. It is not stored, but the initial weights have std 1 / lr_mlp."""
    weight = generator.get("mapping.fc0.weight")
    if weight is not None and not 1 / 3 < weight.std() * DEFAULT_LR_MULTIPLIER < 3:
        logger.warning(
            "The mapping weights have std %.3g, so lr_mlp was probably not the assumed %s. Images from seeds "
            "would then differ from the original's.",
            weight.std(),
            DEFAULT_LR_MULTIPLIER,
        )


def read_rosinality_networks(content: Any) -> tuple[Network, Network | None] | None:
    """Return the generator, preferably the EMA one, and the discriminator. Return None for another format."""
    if not isinstance(content, dict):
        return None
    state_dict = _read_state_dict(content.get("g_ema") or content.get("g") or content)
    if "input.input" not in state_dict:
        return None
    renamed = {_convert_generator_name(name): tensor for name, tensor in state_dict.items()}
    generator = {name: _reshape_generator_tensor(name, tensor) for name, tensor in renamed.items()}
    _check_lr_multiplier(generator)
    if (w_avg := get_array(content.get("latent_avg"))) is not None:
        generator["mapping.w_avg"] = w_avg.reshape(-1, w_avg.shape[-1])[0]
    size = 4 << sum(bool(re.fullmatch(r"to_rgbs\.\d+\.bias", name)) for name in state_dict)
    discriminator = {
        _convert_discriminator_name(name, size): tensor for name, tensor in _read_state_dict(content.get("d")).items()
    }
    return Network(generator), Network(discriminator) if discriminator else None
