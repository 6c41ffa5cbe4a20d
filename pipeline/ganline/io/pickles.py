"""Reading pickles and PyTorch checkpoints without their framework, and without calling anything they name."""

import bz2
import gzip
import io
import lzma
import pickle
import struct
import tarfile
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from compression import zstd
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import ml_dtypes
import numpy as np

from ganline.config.errors import UserError

STORAGE_DTYPES = {
    **{"Float": "<f4", "Half": "<f2", "Double": "<f8", "BFloat16": ml_dtypes.bfloat16, "Bool": "?"},
    **{"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1"},
}
DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {  # by magic number
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
TORCH_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C


class Record:
    """The inert substitute for any other class or function in a pickle. It only stores its arguments."""

    origin = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *arguments: Any) -> Self:
        return type(self)(*arguments)

    def __setitem__(self, key: Any, value: Any) -> None:
        """Discard an item of a dict subclass."""

    def extend(self, values: Any) -> None:
        """Discard the items of a list subclass."""


class _Dict(dict[Any, Any]):
    """A dict that accepts attributes, like NVIDIA's EasyDict."""


class _Storage:
    """A buffer that is filled after unpickling, because its bytes follow the pickle."""

    def __init__(self, dtype: Any) -> None:
        self.values = np.empty(0, dtype)

    def read_values(self, file: IO[bytes]) -> None:
        """Read an element count, then that many elements."""
        (count,) = struct.unpack("<q", file.read(8))
        self.values = np.frombuffer(file.read(count * self.values.itemsize), self.values.dtype, count)


class _StorageView(NamedTuple):
    storage: _Storage
    offset: int = 0


class StoredTensor(NamedTuple):
    view: _StorageView
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def to_numpy(self) -> np.ndarray:
        """Return a view of the storage."""
        values = self.view.storage.values
        strides = [stride * values.itemsize for stride in self.strides]
        offset = (self.view.offset + self.offset) * values.itemsize
        # Unlike as_strided, this constructor rejects a view that exceeds its buffer.
        return np.ndarray(self.shape, values.dtype, values.view(np.uint8), offset, strides)


def _rebuild_numpy_array(record: Record) -> np.ndarray:
    axes = []
    if record.origin.endswith(".scalar"):
        (dtype, data), shape, is_fortran = record.arguments, (), False
    elif record.origin.endswith("._frombuffer"):
        data, dtype, shape, order, *axes = record.arguments
        is_fortran = order == "F"
    else:
        _, shape, dtype, is_fortran, data = record.state
    flat = np.frombuffer(data, np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1]))
    values = flat.reshape(shape, order="F" if is_fortran else "C")
    return values.transpose(axes[0]) if axes and axes[0] else values


def get_array(value: Any) -> np.ndarray | None:
    """Return the array of an unpickled NumPy array, tensor, Parameter or Variable, otherwise None."""
    if isinstance(value, StoredTensor):
        return value.to_numpy()
    if isinstance(value, Record) and value.origin.startswith("numpy."):
        return _rebuild_numpy_array(value)
    if isinstance(value, Record) and value.origin.startswith("torch.") and isinstance(value.state, tuple):
        # Before PyTorch 0.4, a tensor's state is its fields, and a Variable's state starts with its tensor.
        is_tensor = isinstance(value.state[0], _StorageView)
        return get_array(StoredTensor(*value.state) if is_tensor else value.state[0])
    return None


def get_arrays(state_dict: Any) -> dict[str, np.ndarray]:
    """Return the arrays among the values of `state_dict`. Any type but a dict has none."""
    items = state_dict.items() if isinstance(state_dict, dict) else ()
    return {str(name): array for name, value in items if (array := get_array(value)) is not None}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], tensors: dict[int, StoredTensor] | None = None) -> None:
        super().__init__(file, encoding="latin1")
        self.storages: dict[str, _Storage] = {}
        self.tensors = tensors or {}

    def find_class(self, module: str, name: str) -> Any:
        substitutes: dict[str, Callable[..., Any]] = {
            "collections.OrderedDict": OrderedDict,
            "dnnlib.util.EasyDict": _Dict,
            "_codecs.encode": lambda text, _: text.encode("latin1"),  # bytes, before protocol 3
            "torch._utils._rebuild_tensor": StoredTensor,
            "torch._utils._rebuild_tensor_v2": lambda *fields: StoredTensor(*fields[:4]),
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
            "torch.storage._load_from_bytes": lambda data: _load_stream(io.BytesIO(data)),
        }
        if module in ("torch", "torch.cuda") and name.removesuffix("Storage") in STORAGE_DTYPES:
            return np.dtype(STORAGE_DTYPES[name.removesuffix("Storage")])
        origin = f"{module}.{name}"
        return substitutes.get(origin) or type("Record", (Record,), {"origin": origin})

    def persistent_load(self, identifier: Any) -> Any:
        if not isinstance(identifier, tuple):  # the tar format's reference to a tensor
            return self.tensors[int(identifier)]
        if identifier[0] != "storage":  # a module's class, followed by its source code
            return identifier[identifier[0] == "module"]
        _, dtype, key, _, _, *view = identifier
        if not isinstance(dtype, np.dtype):
            raise _UnsupportedFileError(f"has tensors of the unsupported type {dtype.origin}")
        offset = view[0][1] if view and view[0] else 0
        return _StorageView(self.storages.setdefault(key, _Storage(dtype)), offset)


class _UnsupportedFileError(Exception):
    """The message completes a sentence whose subject is the file."""


def _load_stream(file: IO[bytes]) -> Any:
    """Load a plain pickle, or the format of PyTorch before 1.6: three headers, object, keys, storages."""
    first_value = _Unpickler(file).load()
    if first_value != TORCH_MAGIC_NUMBER:
        return first_value
    _Unpickler(file).load(), _Unpickler(file).load()
    unpickler = _Unpickler(file)
    content = unpickler.load()
    for key in _Unpickler(file).load():
        unpickler.storages[key].read_values(file)
    return content


def _load_zip(file: IO[bytes]) -> Any:
    """Load the format of PyTorch 1.6 and later."""
    with zipfile.ZipFile(file) as archive:
        name = next((name for name in archive.namelist() if name.endswith("/data.pkl")), None)
        if name is None:
            raise _UnsupportedFileError("is a zip archive, not a PyTorch checkpoint. Extract the network")
        unpickler = _Unpickler(io.BytesIO(archive.read(name)))
        content = unpickler.load()
        for key, storage in unpickler.storages.items():
            data = archive.read(f"{name.removesuffix('.pkl')}/{key}")
            storage.values = np.frombuffer(data, storage.values.dtype)
    return content


def _load_tar(file: IO[bytes]) -> Any:
    """Load the format of PyTorch's first releases, which torchvision's original ResNet files have."""
    with tarfile.open(fileobj=file, mode="r:") as archive:
        if "sys_info" not in archive.getnames():
            raise _UnsupportedFileError("is a tar archive, not a PyTorch checkpoint. Extract the network")
        members: dict[str, Any] = {member.name: archive.extractfile(member) for member in archive}
        views, stream = {}, members["storages"]
        for _ in range(_Unpickler(stream).load()):
            key, _, dtype = _Unpickler(stream).load()
            views[key] = _StorageView(_Storage(dtype))
            views[key].storage.read_values(stream)
        for key, root_key, offset, _ in _Unpickler(stream).load():
            views[key] = _StorageView(views[root_key].storage, offset)
        tensors, stream = {}, members["tensors"]
        for _ in range(_Unpickler(stream).load()):
            key, view_key, _ = _Unpickler(stream).load()
            (rank,) = struct.unpack("<i4x", stream.read(8))
            fields = struct.unpack(f"<{2 * rank + 1}q", stream.read(16 * rank + 8))
            tensors[key] = StoredTensor(views[view_key], fields[-1], fields[:rank], fields[rank:-1])
        return _Unpickler(members["pickle"], tensors).load()


def read_pickle(path: Path) -> Any:
    """Return the content of a pickle or PyTorch checkpoint, which may be compressed.

    Objects are replaced by `StoredTensor` and `Record`. `get_array` converts those that are arrays.
    """
    with path.open("rb") as file:
        header = file.read(8)
    open_file = next((opener for magic, opener in DECOMPRESSORS.items() if header.startswith(magic)), open)
    is_known_format = open_file is not open
    try:
        with open_file(path, "rb") as file:
            header = file.read(tarfile.BLOCKSIZE)
            file.seek(0)
            is_tar, is_zip = header[257:262] == b"ustar", header.startswith(b"PK")
            is_known_format = is_tar or is_zip or header.startswith(pickle.PROTO)
            return (_load_tar if is_tar else _load_zip if is_zip else _load_stream)(file)
    except _UnsupportedFileError as reason:
        raise UserError(f"{path} {reason}.") from None
    except Exception as error:  # a damaged pickle can raise almost any exception
        if is_known_format:
            raise UserError(f"{path} is damaged or truncated ({error!r}). Download it again.") from error
        raise UserError(f"{path} is not a pickle or a PyTorch checkpoint.") from error
