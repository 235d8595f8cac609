"""Reads a graph's nodes and weights without the onnx package, which the slim install lacks."""

from functools import cache
from pathlib import Path
from typing import Any

from embedscore.kernels.encoder.steps import Weight

# The part of onnx.proto that is needed. Each field has its number, and its type or message.
# All are read as lists.
_SCHEMA = {
    "Model": {"graph": (7, "Graph")},
    "Graph": {"node": (1, "Node"), "initializer": (5, "Tensor")},
    "Node": {
        "input": (1, "string"),
        "op_type": (4, "string"),
    },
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


class StoredGraph:
    def __init__(self, file: Path, content: bytes | None = None) -> None:
        """`content` is a graph that stands in for the file's."""
        [graph] = _model_class().FromString(content or file.read_bytes()).graph
        self.nodes = graph.node
        # These lie outside the graph's own file.
        self.weights = {
            tensor.name[0]: _stored(tensor, file)
            for tensor in graph.initializer
            if tensor.external_data
        }

    def left_mapped(self) -> list[Weight]:
        """The weights that ONNX Runtime does not copy: all but the matrices of products."""
        used_otherwise = {
            name
            for node in self.nodes
            for place, name in enumerate(node.input)
            if not (place == 1 and node.op_type[0] in _PRODUCTS)
        }
        return [
            each
            for each in self.weights.values()
            if len(each.shape) != 2 or each.dtype not in ("f4", "i1") or each.name in used_otherwise
        ]


def _stored(tensor: Any, graph_file: Path) -> Weight:
    place = {each.key[0]: each.value[0] for each in tensor.external_data}
    return Weight(
        name=tensor.name[0],
        shape=list(tensor.dims),
        dtype=_DTYPES[tensor.data_type[0]],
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
