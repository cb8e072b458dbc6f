"""Reading the tensors that `torch.save` wrote, without PyTorch and without executing code from the file.

The file contains a pickle with each tensor's offset and strides in a storage, and the storages' bytes. Since
PyTorch 1.6 these are members of a zip archive; in the legacy format they are concatenated.
"""

import pickle
import zipfile
from collections import OrderedDict
from math import prod
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES = {
    "FloatStorage": np.dtype("<f4"),
    "DoubleStorage": np.dtype("<f8"),
    "HalfStorage": np.dtype("<f2"),
    "BFloat16Storage": np.dtype(ml_dtypes.bfloat16),
}


class _TensorDescriptor(NamedTuple):
    """`offset` and `strides` are in elements, not bytes."""

    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _RestrictedUnpickler(pickle.Unpickler):
    """Resolves only the globals that a state dict needs, to inert substitutes, and imports nothing."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.dtypes: dict[str, np.dtype] = {}  # by storage key

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda *arguments: _TensorDescriptor(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _DTYPES:
                return name
        raise pickle.UnpicklingError(f"it names the Python object {module}.{name}, which was not run")

    def persistent_load(self, persistent_id: Any) -> str:
        _, storage_type, key, _, _, *view_metadata = persistent_id
        if any(view_metadata):
            raise pickle.UnpicklingError("it holds a view of a storage")
        self.dtypes[key] = _DTYPES[storage_type]
        return key


def read_torch_file(path: Path) -> dict[str, np.ndarray]:
    """Return the tensors of the state dict at `path`. A corrupt file can raise any exception type."""
    with path.open("rb") as stream:
        read_container = _read_zip if stream.peek(4).startswith(b"PK\3\4") else _read_legacy
        tensors, storages = read_container(stream)
    if not isinstance(tensors, dict) or not all(isinstance(tensor, _TensorDescriptor) for tensor in tensors.values()):
        raise ValueError("it holds something other than named tensors")
    return {str(name): _create_strided_view(tensor, storages[tensor.storage]) for name, tensor in tensors.items()}


def _read_zip(stream: IO[bytes]) -> tuple[Any, dict[str, np.ndarray]]:
    with zipfile.ZipFile(stream) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed, which torch.save never does")  # it could be a zip bomb
        root_name = archive.namelist()[0].partition("/")[0]
        if f"{root_name}/byteorder" in archive.namelist():
            _require_little_endian(archive.read(f"{root_name}/byteorder") == b"little")
        with archive.open(f"{root_name}/data.pkl") as pickle_stream:
            unpickler = _RestrictedUnpickler(pickle_stream)
            tensors = unpickler.load()
        dtypes = unpickler.dtypes
        return tensors, {key: np.frombuffer(archive.read(f"{root_name}/data/{key}"), dtypes[key]) for key in dtypes}


def _read_legacy(stream: IO[bytes]) -> tuple[Any, dict[str, np.ndarray]]:
    """Read five pickles (magic number, version, system info, tensors, storage keys), then the storages."""
    if _RestrictedUnpickler(stream).load() != _LEGACY_MAGIC:
        raise ValueError("torch.save did not write it")
    _, system_info = _RestrictedUnpickler(stream).load(), _RestrictedUnpickler(stream).load()
    _require_little_endian(system_info["little_endian"])
    unpickler = _RestrictedUnpickler(stream)
    tensors, storages = unpickler.load(), {}
    for key in _RestrictedUnpickler(stream).load():
        dtype, element_count = unpickler.dtypes[key], int.from_bytes(stream.read(8), "little")
        storages[key] = np.frombuffer(stream.read(element_count * dtype.itemsize), dtype, element_count)
    return tensors, storages


def _require_little_endian(is_little_endian: bool) -> None:
    if not is_little_endian:
        raise ValueError("it was written on a big-endian machine")


def _create_strided_view(tensor: _TensorDescriptor, storage: np.ndarray) -> np.ndarray:
    _, offset, shape, strides = tensor
    last_index = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if min(offset, *shape, *strides, 0) < 0 or last_index >= storage.size or prod(shape) > storage.size:
        raise ValueError("a tensor indexes outside its storage")
    return np.lib.stride_tricks.as_strided(storage[offset:], shape, [stride * storage.itemsize for stride in strides])
