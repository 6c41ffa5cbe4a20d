"""Sources and files of pretrained networks. Imports no framework, so that `check` starts quickly."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import safetensors
from pydantic import Field

from ganline.config.errors import UserError
from ganline.config.fields import LocalWeights
from ganline.io.downloads import download_file
from ganline.io.pickles import get_arrays, read_pickle
from ganline.nn.pretrained.signatures import SIGNATURES

WeightsFile = Annotated[
    Path | None,
    Field(description="A local .safetensors or .pth file of the network, used instead of the download."),
    LocalWeights(),
]
VGG16File = Annotated[
    Path | None, Field(description="A local file of VGG16, used instead of the download."), LocalWeights()
]
IMAGENET = "trained on ImageNet, whose images are for non-commercial research"


@dataclass(frozen=True)
class Source:
    location: str  # a repository on the Hugging Face Hub, or a URL
    pin: str  # its revision, or the file's SHA-256
    licence: str
    training_data: str = IMAGENET


SOURCES = {
    "vgg16": Source("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f", "BSD-3-Clause"),
    "vgg19": Source(
        "https://download.pytorch.org/models/vgg19-dcbb9e9d.pth",
        "dcbb9e9dad569fff7a846263a77324fc34978fea2bfb039c012d710e1776ae44",
        "BSD-3-Clause",
    ),
    "resnet18": Source("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf", "Apache-2.0"),
    "resnet50": Source("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef", "Apache-2.0"),
    "efficientnet-b0": Source("timm/efficientnet_b0.ra_in1k", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a", "Apache-2.0"),
    "inception-torchvision": Source(
        "timm/inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c", "Apache-2.0"
    ),
    "dinov2-small": Source(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "Apache-2.0",
        "trained without labels on LVD-142M",
    ),
    "inception-2015": Source(
        "https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/pt_inception-2015-12-05-6726825d.pth",
        "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2",
        "Apache-2.0",
    ),
}


def get_licence(name: str) -> str:
    return f"{name} weights: {SOURCES[name].licence}; {SOURCES[name].training_data}"


def _download_from_hub(source: Source) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(source.location, "model.safetensors", revision=source.pin))


def resolve_weights_file(name: str, local: Path | None = None) -> Path:
    """Return `local`, or else the pinned file of the network `name`, downloaded once for all projects."""
    if local is not None:
        if not local.is_file():
            raise UserError(f"{local} is not a file. Name the {name} weights, or omit the setting.")
        return local
    source = SOURCES[name]
    try:
        is_url = "://" in source.location
        return download_file(source.location, source.pin) if is_url else _download_from_hub(source)
    except Exception as error:  # the Hub's client raises its own errors, and those of its HTTP library
        reason = str(error).strip().split("\n")[0].split(". ")[0].rstrip(".")
        raise UserError(
            f"The {name} weights could not be downloaded from {source.location}: {reason}. Check the network "
            "and retry, or download the file yourself and set the run's `weights`, `score_weights` or "
            "`vgg_weights` to its path."
        ) from error


class Weights:
    """A file of tensors under PyTorch's names, as timm and torchvision publish them."""

    def __init__(self, name: str, local: Path | None = None) -> None:
        self.name, self.path = name, resolve_weights_file(name, local)
        try:
            with self.path.open("rb") as file:
                is_safetensors = file.read(10)[8:] == b'{"'
        except OSError as error:
            raise UserError(f"{self.path} cannot be read ({error.strerror}).") from error
        if is_safetensors:
            try:
                tensors = safetensors.safe_open(self.path, "numpy")
            except safetensors.SafetensorError as error:
                raise UserError(f"{self.path} is damaged or truncated ({error}). Download it again.") from error
            keys = tensors.keys()
            self.shapes = {key: tuple(tensors.get_slice(key).get_shape()) for key in keys}
            self._read_tensor = tensors.get_tensor
        else:
            arrays = get_arrays(read_pickle(self.path))
            self.shapes = {key: array.shape for key, array in arrays.items()}
            self._read_tensor = arrays.__getitem__
        # A deeper variant has every tensor that the network reads, so it would load without an error.
        for key, shape in SIGNATURES.get(name, {}).items():
            if shape is None and key in self.shapes:
                raise self._create_mismatch_error(f"has the extra tensor {key}")

    def _create_mismatch_error(self, reason: str) -> UserError:
        return UserError(f"{self.path} {reason}, so it is not {self.name}. Name another file.")

    def require_tensor(self, key: str, shape: tuple[int, ...] | None = None) -> None:
        """Raise `UserError` unless the file has the tensor `key`, with `shape` if that is given."""
        if key not in self.shapes:
            raise self._create_mismatch_error(f"has no tensor {key}")
        if shape is not None and self.shapes[key] != shape:
            raise self._create_mismatch_error(f"has {key} of shape {self.shapes[key]} instead of {shape}")

    def __getitem__(self, key: str) -> np.ndarray:
        """Return a float32 tensor. Kernels are transposed to (height, width, inputs, outputs)."""
        self.require_tensor(key)
        tensor = self._read_tensor(key).astype(np.float32)
        return np.ascontiguousarray(tensor.transpose(2, 3, 1, 0)) if tensor.ndim == 4 else tensor


def verify_weights(name: str, local: Path | None = None) -> None:
    """Raise `UserError` unless `local`, or else the download, is a complete file of the network `name`."""
    weights = Weights(name, local)
    for key, shape in SIGNATURES.get(name, {}).items():
        if shape is not None:
            weights.require_tensor(key, shape)
