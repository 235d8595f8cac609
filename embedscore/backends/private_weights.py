"""Keeps a running session off its bundle's files.

ONNX Runtime copies the matrices that it multiplies by, and leaves every other weight mapped from
its file. Writing to that file would change the scores, and emptying it would kill the process. So
those weights go to a nameless temporary file. Mapped from there, a word table takes memory only
for the words that are used.
"""

import mmap
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Numbers from onnx.proto. The onnx package is not part of the slim install.
_GRAPH = 7
_NODE = 1
_NODE_INPUT = 1
_NODE_TYPE = 4
_TENSOR = 5
_TENSOR_SHAPE = 1
_TENSOR_TYPE = 2
_TENSOR_NAME = 8
_TENSOR_PLACE = 13
_KEY = 1
_VALUE = 2
_DTYPES = {1: "f4", 2: "u1", 3: "i1", 6: "i4", 7: "i8", 9: "?", 10: "f2", 11: "f8"}

_PRODUCTS = (b"MatMul", b"MatMulIntegerToFloat")
_ALIGNMENT = 64
_PIECE = 1 << 20


class _Stored(NamedTuple):
    name: str
    shape: list[int]
    dtype: str
    file: Path
    offset: int
    size: int


def private_weights(graph_file: Path) -> dict[str, NDArray[Any]]:
    """Copies of the weights that ONNX Runtime would leave mapped, by name."""
    tensors = list(_left_mapped(graph_file))
    if not tensors:
        return {}
    try:
        return _in_a_temporary_file(tensors)
    except OSError:  # there is no room for one
        return {t.name: np.ndarray(t.shape, t.dtype, bytearray().join(_pieces(t))) for t in tensors}


def _in_a_temporary_file(tensors: list[_Stored]) -> dict[str, NDArray[Any]]:
    starts = []
    with tempfile.TemporaryFile() as copy:
        for tensor in tensors:
            copy.write(bytes(-copy.tell() % _ALIGNMENT))
            starts.append(copy.tell())
            copy.writelines(_pieces(tensor))
        copy.flush()
        mapped = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_COPY)
    placed = zip(tensors, starts, strict=True)
    return {t.name: np.ndarray(t.shape, t.dtype, mapped, start) for t, start in placed}


def _pieces(tensor: _Stored) -> Iterator[bytes]:
    with tensor.file.open("rb") as stream:
        stream.seek(tensor.offset)
        for start in range(0, tensor.size, _PIECE):
            yield stream.read(min(_PIECE, tensor.size - start))


def _left_mapped(graph_file: Path) -> Iterator[_Stored]:
    graph = _fields(_fields(graph_file.read_bytes())[_GRAPH][0])
    used_otherwise = {
        name
        for node in map(_fields, graph[_NODE])
        for place, name in enumerate(node[_NODE_INPUT])
        if not (place == 1 and node[_NODE_TYPE][0] in _PRODUCTS)
    }
    for tensor in map(_fields, graph[_TENSOR]):
        if not tensor[_TENSOR_PLACE]:  # it lies inside the graph
            continue
        [name] = tensor[_TENSOR_NAME]
        dtype = _DTYPES[tensor[_TENSOR_TYPE][0]]
        is_copied = len(tensor[_TENSOR_SHAPE]) == 2 and dtype in ("f4", "i1")
        if is_copied and name not in used_otherwise:
            continue
        place = {each[_KEY][0]: each[_VALUE][0] for each in map(_fields, tensor[_TENSOR_PLACE])}
        yield _Stored(
            name=name.decode(),
            shape=tensor[_TENSOR_SHAPE],
            dtype=dtype,
            file=graph_file.with_name(place[b"location"].decode()),
            offset=int(place[b"offset"]),
            size=int(place[b"length"]),
        )


def _fields(message: bytes) -> dict[int, list[Any]]:
    """A protobuf message's values, by field number."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        fields[field.field_number].append(field.data)
    return fields
