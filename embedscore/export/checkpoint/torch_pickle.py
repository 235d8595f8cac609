"""Reads `pytorch_model.bin` without PyTorch, and without running any code from it."""

import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

_STORAGE_TYPES: dict[str, Any] = {
    "FloatStorage": np.float32,
    "DoubleStorage": np.float64,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}


@dataclass(frozen=True)
class _TensorView:
    storage: tuple[str, np.dtype[Any]]
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    """Builds descriptions of tensors, and refuses every other object."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream, encoding="utf-8")
        self.storages: dict[str, np.dtype[Any]] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *fields: _TensorView(*fields[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module == "torch" and name in _STORAGE_TYPES:
            return np.dtype(_STORAGE_TYPES[name])
        raise ValueError(f"it holds {module}.{name}, which is not a plain tensor")

    def persistent_load(self, pid: Any) -> tuple[str, np.dtype[Any]]:
        _, dtype, key, *_ = pid
        self.storages[key] = dtype
        return key, dtype


def index_tensors(path: Path) -> dict[str, Callable[[], NDArray[Any]]]:
    """A loader for each tensor in the file, by name."""
    tensors, read = _index_zip(path) if zipfile.is_zipfile(path) else _index_stream(path)
    return {
        name: partial(_load, tensor, read)
        for name, tensor in tensors.items()
        if isinstance(tensor, _TensorView)
    }


def _index_zip(path: Path) -> tuple[dict[str, Any], Callable[[str], bytes]]:
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{root}/data.pkl") as stream:
            tensors = _Unpickler(stream).load()

    def read(key: str) -> bytes:
        with zipfile.ZipFile(path) as archive:
            return archive.read(f"{root}/data/{key}")

    return tensors, read


def _index_stream(path: Path) -> tuple[dict[str, Any], Callable[[str], bytes]]:
    """The format before PyTorch 1.6: five pickles, then each storage behind its length."""
    spans = {}
    with path.open("rb") as stream:
        for _ in ("magic number", "protocol", "system"):
            _Unpickler(stream).load()
        reader = _Unpickler(stream)
        tensors = reader.load()
        for key in _Unpickler(stream).load():
            size = struct.unpack("<q", stream.read(8))[0] * reader.storages[key].itemsize
            spans[key] = stream.tell(), size
            stream.seek(size, 1)

    def read(key: str) -> bytes:
        start, size = spans[key]
        with path.open("rb") as stream:
            stream.seek(start)
            return stream.read(size)

    return tensors, read


def _load(tensor: _TensorView, read: Callable[[str], bytes]) -> NDArray[Any]:
    key, dtype = tensor.storage
    strides = [stride * dtype.itemsize for stride in tensor.strides]
    # This constructor checks the view against the buffer's bounds.
    return np.ndarray(tensor.shape, dtype, read(key), tensor.offset * dtype.itemsize, strides)
