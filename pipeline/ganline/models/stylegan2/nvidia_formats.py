"""NVIDIA's TensorFlow and PyTorch pickles, both read into the PyTorch tensor names and layouts."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ganline.io.pickles import Record, get_array, get_arrays

type Tensors = dict[str, np.ndarray]

DEFAULT_LR_MULTIPLIER = 0.01
DISCRIMINATOR_LR_MULTIPLIER = 0.1  # the TensorFlow default for a conditional discriminator's mapping network
RESAMPLE_FILTER = np.outer([1, 3, 3, 1], [1, 3, 3, 1]).astype(np.float32) / 64
# Options that change a TensorFlow network's arithmetic without changing its variables.
TENSORFLOW_DEFAULTS = {"nonlinearity": "lrelu", "mapping_nonlinearity": "lrelu", "normalize_latents": True}
TENSORFLOW_NAMES = {
    r"dlatent_avg": "mapping.w_avg",
    r"mapping/Dense(\d+)": r"mapping.fc\1",
    r"^(mapping/)?LabelEmbed": "mapping.embed",
    r"^Mapping(\d+)": r"mapping.fc\1",
    r"4x4/Const/const": "b4.const",
    r"synthesis/4x4/Conv\b": "synthesis.b4.conv1",
    r"4x4/Dense0": "b4.fc",
    r"^Output": "b4.out",
    r"(\d+)x\d+": r"b\1",
    r"_up|_down": "",
    r"mod_": "affine.",
    r"/": ".",
}


class UnsupportedNetworkError(Exception):
    """The message completes a sentence whose subject is the network."""


class Network(NamedTuple):
    tensors: Tensors  # scaled for the default `lr_multiplier`
    clamp: float | None = None


def require_default_option(name: str, value: Any, default: Any) -> None:
    if value != default:
        raise UnsupportedNetworkError(f"has {name}={value!r}, and only {default!r} is supported")


def require_default_filter(name: str, taps: Any) -> None:
    """Reject `taps`, a separable or 2D filter at any scale, unless it is [1, 3, 3, 1]."""
    kernel = np.outer(taps, taps) if np.ndim(taps) < 2 else np.asarray(taps)
    if kernel.shape != (4, 4) or not np.allclose(kernel / kernel.sum(), RESAMPLE_FILTER, atol=1e-4):
        raise UnsupportedNetworkError(f"has a {name} other than [1, 3, 3, 1], the only one supported")


def _apply_lr_multiplier(tensors: Tensors, prefix: str, lr_multiplier: float) -> None:
    """Rescale the mapping layers under `prefix`, so that they compute the same with the default multiplier."""
    for name in tensors:
        if name.startswith(prefix):
            tensors[name] = tensors[name] * np.float32(lr_multiplier / DEFAULT_LR_MULTIPLIER)


def _get_state(value: Any) -> dict[str, Any]:
    """Return the attributes of a pickled object, or an empty dict."""
    if not isinstance(value, Record):
        return {}
    is_persistent = value.origin.endswith("._reconstruct_persistent_obj")
    state = value.arguments[0]["state"] if is_persistent else value.state
    return state if isinstance(state, dict) else {}


def _list_module_states(module: Record, prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    state = _get_state(module)
    yield prefix, state
    for name, child in state["_modules"].items():
        if child is not None:
            yield from _list_module_states(child, f"{prefix}{name}.")


def _read_pytorch_network(module: Record) -> Network:
    states = dict(_list_module_states(module))
    if "synthesis.input." in states:
        raise UnsupportedNetworkError("is a StyleGAN3 network")
    tensors = {
        prefix + name: array.astype(np.float32)
        for prefix, state in states.items()
        for name, array in get_arrays(state["_parameters"] | state["_buffers"]).items()
    }
    for prefix, state in states.items():
        if "activation" in state:
            expected = "linear" if prefix.endswith(("affine.", "skip.", "out.", "embed.")) else "lrelu"
            require_default_option(f"{prefix}activation", state["activation"], expected)
        if prefix.startswith("mapping.fc"):
            _apply_lr_multiplier(tensors, prefix, state["bias_gain"])
    clamps = (state["conv_clamp"] for state in states.values() if state.get("conv_clamp"))
    return Network(tensors, next(clamps, None))


def _list_variables(network: Record, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in network.state["variables"]:
        yield prefix + name, np.asarray(get_array(value), np.float32)
    for name, component in network.state.get("components", {}).items():
        yield from _list_variables(component, f"{prefix}{name}/")


def _convert_variable(name: str, value: np.ndarray) -> tuple[str, np.ndarray]:
    if noise := re.fullmatch(r"synthesis/noise(\d+)", name):
        return f"synthesis.b{value.shape[-1]}.conv{1 - int(noise[1]) % 2}.noise_const", value[0, 0]
    if name.endswith("Conv0_up/weight"):
        value = value[::-1, ::-1]
    if name.endswith("weight"):
        value = value.transpose(3, 2, 0, 1) if value.ndim == 4 else value.T
    elif name.endswith("mod_bias"):
        value = value + 1
    elif name.endswith("Const/const"):
        value = value[0]
    for pattern, replacement in TENSORFLOW_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name.lower(), value


def _read_tensorflow_network(network: Record) -> Network:
    options, variables = dict(network.state["static_kwargs"]), dict(_list_variables(network))
    for component in network.state.get("components", {}).values():
        options |= component.state["static_kwargs"]
    if any("LabelConcat" in name for name in variables):
        raise UnsupportedNetworkError("has LabelConcat, and only StyleGAN2-ADA's class conditioning is supported")
    if any("_lod" in name for name in variables):
        raise UnsupportedNetworkError("is a progressively grown network")
    for name, default in TENSORFLOW_DEFAULTS.items():
        require_default_option(name, options.get(name, default), default)
    require_default_filter("resample_kernel", options.get("resample_kernel", RESAMPLE_FILTER))
    tensors = dict(_convert_variable(*variable) for variable in variables.items())
    default_multiplier = DISCRIMINATOR_LR_MULTIPLIER if "b4.out.weight" in tensors else DEFAULT_LR_MULTIPLIER
    _apply_lr_multiplier(tensors, "mapping.fc", options.get("mapping_lrmul", default_multiplier))
    if not options.get("use_noise", True):
        tensors = {name: tensor for name, tensor in tensors.items() if ".noise_" not in name}
    return Network(tensors, options.get("conv_clamp"))


def read_network(value: Any) -> Network:
    """Read one unpickled generator or discriminator."""
    if isinstance(value, Network):
        return value
    state = _get_state(value)
    if "variables" in state:
        return _read_tensorflow_network(value)
    if "_modules" in state:
        return _read_pytorch_network(value)
    raise UnsupportedNetworkError("is not a StyleGAN2 network in a supported format")


def select_networks(content: Any) -> tuple[Any, Any]:
    """Return the generator of a pickle's `content`, preferably the EMA one, and its discriminator or None."""
    if isinstance(content, dict):
        generators = (content[key] for key in ("G_ema", "Gs", "G") if content.get(key) is not None)
        return next(generators, content), content.get("D")
    if type(content) in (tuple, list) and content:  # (G, D, Gs), (G, D) or (Gs,)
        networks = [*content, None, None]
        return networks[2] or networks[0], networks[1]
    return content, None
