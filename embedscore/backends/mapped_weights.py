"""Finds the weights that ONNX Runtime leaves mapped: all but the matrices that it multiplies by."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# The part of onnx.proto that is needed, as the slim install has no onnx package. Each field has
# its number, and its type or message. All are read as lists.
_SCHEMA = {
    "Model": {"graph": (7, "Graph")},
    "Graph": {"node": (1, "Node"), "initializer": (5, "Tensor")},
    "Node": {"input": (1, "string"), "op_type": (4, "string")},
    "Tensor": {
        "dims": (1, "int64"),
        "data_type": (2, "int32"),
        "name": (8, "string"),
        "external_data": (13, "Entry"),
    },
    "Entry": {"key": (1, "string"), "value": (2, "string")},
}
_DTYPES = {1: "f4", 2: "u1", 3: "i1", 6: "i4", 7: "i8", 9: "?", 10: "f2", 11: "f8"}

_PRODUCTS = ("MatMul", "MatMulIntegerToFloat")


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
    [graph] = _model_class().FromString(content or graph_file.read_bytes()).graph
    used_otherwise = {
        name
        for node in graph.node
        for place, name in enumerate(node.input)
        if not (place == 1 and node.op_type[0] in _PRODUCTS)
    }
    for tensor in graph.initializer:
        if not tensor.external_data:  # it lies inside the graph
            continue
        [name] = tensor.name
        dtype = _DTYPES[tensor.data_type[0]]
        is_copied = len(tensor.dims) == 2 and dtype in ("f4", "i1")
        if is_copied and name not in used_otherwise:
            continue
        place = {each.key[0]: each.value[0] for each in tensor.external_data}
        yield Stored(
            name=name,
            shape=list(tensor.dims),
            dtype=dtype,
            file=graph_file.with_name(place["location"]),
            offset=int(place["offset"]),
            size=int(place["length"]),
        )


@cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="weights.proto")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field, (number, kind) in fields.items():
            typed = {"type_name": kind} if kind in _SCHEMA else {"type": f"TYPE_{kind.upper()}"}
            message.field.add(name=field, number=number, label="LABEL_REPEATED", **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
