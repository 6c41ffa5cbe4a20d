"""Exporting a generator for `training.networks.Generator` of NVlabs/stylegan2-ada-pytorch."""

from pathlib import Path
from typing import Any

import numpy as np

from ganline.config.errors import UserError
from ganline.io.files import create_file_atomically
from ganline.io.model_store import StoredModel, open_model
from ganline.io.torch_writer import write_torch_checkpoint
from ganline.models.stylegan2.nvidia_formats import RESAMPLE_FILTER, Tensors
from ganline.models.stylegan2.nvidia_import import get_transposition, list_generator_names


def _get_constructor_arguments(model: StoredModel, sizes: list[int]) -> dict[str, Any]:
    generator = model.architecture["generator"]
    widths = generator["widths"]
    channel_max = max(widths)
    channel_base = max(width * size for width, size in zip(widths, sizes, strict=True))
    if widths != [min(channel_base // size, channel_max) for size in sizes]:
        raise UserError(
            f"{model.directory} has the widths {widths}, which no channel_base and channel_max of NVIDIA's "
            "generator give. Export it with `--format onnx` instead."
        )
    return {
        "z_dim": generator["z_dim"],
        "c_dim": len(generator.get("classes", [])),
        "w_dim": generator["w_dim"],
        "img_resolution": sizes[-1],
        "img_channels": generator["channels"],
        "mapping_kwargs": {"num_layers": generator["mapping_layers"]},
        "synthesis_kwargs": {
            "channel_base": channel_base,
            "channel_max": channel_max,
            "conv_clamp": generator.get("clamp"),
        },
    }


def _create_state_dict(model: StoredModel, sizes: list[int]) -> Tensors:
    tensors, state_dict = model.load_tensors(), {}
    generator = model.architecture["generator"]
    for name, stored_name in list_generator_names(sizes, generator["mapping_layers"], "classes" in generator).items():
        tensor = tensors[stored_name]
        state_dict[name] = tensor.transpose(np.argsort(get_transposition(name, tensor.ndim)).tolist())
    # Every block and every 3 × 3 convolution has the filter as a buffer.
    modules = [f"synthesis.b{size}" for size in sizes]
    modules += [name.removesuffix(".noise_const") for name in state_dict if name.endswith(".noise_const")]
    return state_dict | {f"{module}.resample_filter": RESAMPLE_FILTER for module in modules}


def export_pytorch(model_directory: Path, output_path: Path) -> None:
    """Write a checkpoint with the generator's `state_dict` and its constructor's arguments, `init_kwargs`."""
    model = open_model(model_directory, "stylegan2")
    sizes = [4 << level for level in range(len(model.architecture["generator"]["widths"]))]
    content = {"init_kwargs": _get_constructor_arguments(model, sizes), "state_dict": _create_state_dict(model, sizes)}
    with create_file_atomically(output_path) as temp_path:
        write_torch_checkpoint(temp_path, content)
