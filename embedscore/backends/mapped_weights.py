"""Finds the weights that ONNX Runtime leaves mapped: all but the matrices that it multiplies by."""

import math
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


class Stored(NamedTuple):
    name: str
    shape: list[int]
    dtype: str
    file: Path
    offset: int
    size: int

    def read(self) -> NDArray[Any]:
        count = math.prod(self.shape)
        return np.fromfile(self.file, self.dtype, count, offset=self.offset).reshape(self.shape)


def left_mapped(graph_file: Path, content: bytes | None = None) -> Iterator[Stored]:
    """`content` is a graph that stands in for the file's."""
    graph = _fields(_fields(content or graph_file.read_bytes())[_GRAPH][0])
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
        yield Stored(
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
