"""Writing a checkpoint that `torch.load` reads, also with `weights_only=True`, without PyTorch."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

PROTOCOL = 2  # the one that torch.save uses


def _encode_global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _encode_tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _encode_literal(value: Any) -> bytes:
    return pickle.dumps(value, PROTOCOL)[2:-1]  # without the protocol header and STOP


def _encode_value(value: Any, storages: list[np.ndarray]) -> bytes:
    """Return the opcodes that build `value`, and append its arrays to `storages`.

    `pickle.Pickler` cannot do this, because it only names globals that it can import.
    """
    if isinstance(value, dict):
        items = (_encode_literal(key) + _encode_value(item, storages) for key, item in value.items())
        return pickle.EMPTY_DICT + pickle.MARK + b"".join(items) + pickle.SETITEMS
    if not isinstance(value, np.ndarray):
        return _encode_literal(value)
    storage_id = _encode_tuple(
        _encode_literal("storage"),
        _encode_global("torch", "FloatStorage"),
        *map(_encode_literal, (str(len(storages)), "cpu", value.size)),
    )
    storages.append(array := np.array(value, "<f4", order="C"))
    strides = tuple(stride // array.itemsize for stride in array.strides)
    arguments = _encode_tuple(
        storage_id + pickle.BINPERSID,
        *map(_encode_literal, (0, array.shape, strides, False)),  # offset, shape, strides, requires_grad
        _encode_global("collections", "OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE,  # backward_hooks
    )
    return _encode_global("torch._utils", "_rebuild_tensor_v2") + arguments + pickle.REDUCE


def write_torch_checkpoint(path: Path, content: dict[str, Any]) -> None:
    """Write nested dicts of literals and arrays in PyTorch's zip format. Arrays become float32 tensors."""
    storages: list[np.ndarray] = []
    data = pickle.PROTO + bytes([PROTOCOL]) + _encode_value(content, storages) + pickle.STOP
    with zipfile.ZipFile(path, "w") as archive:
        # ZipInfo has a fixed date, so equal content gives equal bytes.
        archive.writestr(zipfile.ZipInfo("archive/data.pkl"), data)
        archive.writestr(zipfile.ZipInfo("archive/version"), "3\n")
        for key, array in enumerate(storages):
            archive.writestr(zipfile.ZipInfo(f"archive/data/{key}"), array.tobytes())
