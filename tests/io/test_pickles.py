"""PyTorch's file formats. The legacy files are built to their specification, and torch.load reads them."""

import bz2
import gzip
import io
import lzma
import pickle
import struct
import sys
import types
import zipfile
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest

from ganline.config.errors import UserError
from ganline.io.pickles import get_arrays, read_pickle
from tests.data.factories import make_tar

VALUES = np.arange(30, dtype="<f4")
EXPECTED = {"matrix": VALUES[:6].reshape(2, 3), "view": VALUES[11:17].reshape(2, 3).T}
# Each is (offset, shape, strides). `view` lies in a storage view that starts at element 10.
LAYOUTS = {"matrix": (0, (2, 3), (3, 1)), "view": (1, (3, 2), (1, 3))}


def create_global(module, name):
    return type(name, (), {"__module__": module})


FloatStorage, FloatTensor = create_global("torch", "FloatStorage"), create_global("torch", "FloatTensor")
REBUILD_TENSOR = create_global("torch._utils", "_rebuild_tensor")
WRAPPERS = {
    "tensor": None,
    "parameter": create_global("torch.nn.parameter", "Parameter"),
    "variable": create_global("torch.autograd.variable", "Variable"),
}


class Reduced:
    def __init__(self, *reduction):
        self.reduction = reduction

    def __reduce__(self):
        return self.reduction


class PersistentId:
    def __init__(self, identifier):
        self.identifier = identifier


class TorchPickler(pickle.Pickler):
    def persistent_id(self, value):
        return value.identifier if isinstance(value, PersistentId) else None


def dump_values(*values):
    stream = io.BytesIO()
    with pytest.MonkeyPatch.context() as patch:
        modules = {name: types.ModuleType(name) for name in ("torch.nn", "torch.autograd")}
        for stub in filter(None, (FloatStorage, FloatTensor, REBUILD_TENSOR, *WRAPPERS.values())):
            setattr(modules.setdefault(stub.__module__, types.ModuleType(stub.__module__)), stub.__name__, stub)
        for name, module in modules.items():
            patch.setitem(sys.modules, name, module)
        for value in values:
            TorchPickler(stream, 2).dump(value)
    return stream.getvalue()


def create_state_dict(tensors, wrapper):
    if wrapper_class := WRAPPERS[wrapper]:
        # The state is data, grad, backward_hooks, requires_grad and volatile.
        tensors = {
            name: Reduced(wrapper_class, (), (tensor, None, None, True, False)) for name, tensor in tensors.items()
        }
    return OrderedDict(tensors)


def encode_legacy_stream(wrapper):
    views = {"matrix": None, "view": ("8", 10, 20)}
    tensors = {
        name: Reduced(REBUILD_TENSOR, (PersistentId(("storage", FloatStorage, "7", "cpu", 30, views[name])), *layout))
        for name, layout in LAYOUTS.items()
    }
    headers = 0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}
    return dump_values(*headers, create_state_dict(tensors, wrapper), ["7"]) + struct.pack("<q", 30) + VALUES.tobytes()


def encode_legacy_tar(wrapper):
    storage = dump_values(1, (7, "cpu", FloatStorage)) + struct.pack("<q", 30) + VALUES.tobytes()
    tensors = dump_values(2)
    for key, (offset, shape, strides) in enumerate(LAYOUTS.values()):
        tensors += dump_values((key, 7 + key, FloatTensor)) + struct.pack("<6q", 2, *shape, *strides, offset)
    references = {name: PersistentId(str(key)) for key, name in enumerate(LAYOUTS)}
    members = {
        "sys_info": dump_values({"protocol_version": 1000, "little_endian": True}),
        "pickle": dump_values(create_state_dict(references, wrapper)),
        "tensors": tensors,
        "storages": storage + dump_values([(8, 7, 10, 20)]),
    }
    return make_tar(members, "w")


def read_bytes_as_pickle(data, directory):
    (directory / "file").write_bytes(data)
    return read_pickle(directory / "file")


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("encode", [encode_legacy_stream, encode_legacy_tar])
def test_files_of_2017_are_read(encode, wrapper, tmp_path):
    np.testing.assert_equal(get_arrays(read_bytes_as_pickle(encode(wrapper), tmp_path)), EXPECTED)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("name", ["torch_zip.pth", "torch_stream.pth"])
def test_compression_is_detected_by_content(compress, name, tmp_path):
    data = compress((Path(__file__).parents[1] / "nn" / name).read_bytes())
    arrays = get_arrays(read_bytes_as_pickle(data, tmp_path))
    np.testing.assert_array_equal(arrays["whole"], np.arange(120).reshape(2, 3, 4, 5))
    with pytest.raises(UserError, match="damaged or truncated"):
        read_bytes_as_pickle(data[: len(data) // 2], tmp_path)


@pytest.mark.parametrize(("encode", "length"), [(encode_legacy_stream, -4), (encode_legacy_tar, 3600)])
def test_a_truncated_storage_is_rejected(encode, length, tmp_path):
    with pytest.raises(UserError, match="damaged or truncated"):
        read_bytes_as_pickle(encode("tensor")[:length], tmp_path)


class Options(dict):
    pass


class History(list):
    pass


@pytest.mark.parametrize("protocol", [2, 5])
def test_unknown_objects_do_not_hide_the_arrays(protocol, tmp_path):
    content = {"args": Options(size=4), "log": History([1, 2]), "path": Path("a"), "array": VALUES}
    arrays = get_arrays(read_bytes_as_pickle(pickle.dumps(content, protocol), tmp_path))
    np.testing.assert_equal(arrays, {"array": VALUES})


def test_a_valid_file_of_another_type_is_not_called_damaged(tmp_path):
    with zipfile.ZipFile(tmp_path / "models.zip", "w") as archive:
        archive.writestr("network.pkl", b"")
    with pytest.raises(UserError, match="is a zip archive, not a PyTorch checkpoint"):
        read_pickle(tmp_path / "models.zip")
    with pytest.raises(UserError, match="is not a pickle"):
        read_bytes_as_pickle(b"<html>Sign in</html>", tmp_path)
