"""Writes ONNX graphs whose weights lie in files beside them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from embedscore.kernels.encoder.steps import Weight

# Pinned, since onnx's defaults run ahead of what ONNX Runtime accepts.
OPSET = 21
IR_VERSION = 10
CONTRIB = "com.microsoft"
_ALIGNMENT = 64  # ONNX Runtime maps weights into memory and reads them in place
# What a graph may take. See docs/formats.md.
INPUTS = {
    "input_ids": (onnx.TensorProto.INT64, ["texts", "length"]),
    "lengths": (onnx.TensorProto.INT32, ["texts"]),
    "places": (onnx.TensorProto.INT64, ["tokens"]),
    "offsets": (onnx.TensorProto.INT32, ["offsets"]),
    "slots": (onnx.TensorProto.INT32, ["texts", "length"]),
    "rows": (onnx.TensorProto.INT64, ["texts", "length"]),
    "token_types": (onnx.TensorProto.INT64, ["texts", "length"]),
    "pooled": (onnx.TensorProto.FLOAT, ["texts", "width"]),
    "labels": (onnx.TensorProto.INT32, ["tokens"]),
    "source": (onnx.TensorProto.FLOAT, ["source_tokens", "width"]),
    "source_rows": (onnx.TensorProto.INT64, ["texts", "source_length"]),
    "source_padding": (onnx.TensorProto.FLOAT, ["texts", "source_length"]),
}
_ONLY_BY_NEED = ("places", "offsets", "slots", "rows", "pooled")


class Builder:
    """A graph that grows node by node, and can be saved at any depth."""

    def __init__(self, folder: Path, inputs: Sequence[onnx.ValueInfoProto] = ()) -> None:
        self.weight_files: list[str] = []
        self.folder = folder
        self.stored: dict[str, Weight] = {}  # where each weight lies
        self.inputs = {each.name: each for each in inputs}
        self._shared: dict[str, str] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._tensors: list[onnx.TensorProto] = []
        self._stream: BinaryIO | None = None

    def input(self, name: str) -> str:
        """One of INPUTS, which the graph then takes."""
        self.inputs[name] = helper.make_tensor_value_info(name, *INPUTS[name])
        return name

    def op(self, kind: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        name = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], name, None, domain, **attributes))
        return name

    def integers(self, value: int | Sequence[int]) -> str:
        return self.constant(np.array(value, np.int64))

    def floats(self, value: float) -> str:
        return self.constant(np.array(value, np.float32))

    def constant(self, array: NDArray[Any]) -> str:
        """A small tensor, kept inside the graph's own file."""
        name = f"constant_{len(self._tensors)}"
        self._tensors.append(numpy_helper.from_array(array, name))
        return name

    @contextmanager
    def weights_in(self, file: str) -> Iterator[None]:
        """Store the weights added in this block in `file`."""
        self.weight_files.append(file)
        with (self.folder / file).open("wb") as self._stream:
            yield

    def weight(self, name: str, array: NDArray[Any]) -> str:
        self._tensors.append(self.external(f"{name}_{len(self._tensors)}", array))
        return self._tensors[-1].name

    def shared_weight(self, name: str, array: NDArray[Any]) -> str:
        """Stored once, however many targets ask for this name."""
        if name not in self._shared:
            self._shared[name] = self.weight(name, array)
        return self._shared[name]

    def external(self, name: str, array: NDArray[Any]) -> onnx.TensorProto:
        """Append the array to the open weight file, and give a tensor that points there."""
        assert self._stream is not None, "call inside weights_in"
        self._stream.write(bytes(-self._stream.tell() % _ALIGNMENT))
        tensor = onnx.TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        tensor.external_data.add(key="location", value=self.weight_files[-1])
        tensor.external_data.add(key="offset", value=str(self._stream.tell()))
        tensor.external_data.add(key="length", value=str(array.nbytes))
        place = self.folder / self.weight_files[-1], self._stream.tell(), array.nbytes
        self.stored[name] = Weight(name, list(array.shape), array.dtype.str, *place)
        self._stream.write(np.ascontiguousarray(array).data)
        return tensor

    def beside(self, array: NDArray[Any]) -> Weight:
        """A weight that only our kernel reads."""
        return self.stored[self.external(f"kernel_{len(self.stored)}", array).name]

    def axes(self, tensor: str, *axes: int) -> str:
        """Add axes of size 1."""
        return self.op("Unsqueeze", tensor, self.integers(axes))

    def save(self, file: str, **results: str) -> None:
        """Write the part of the graph that computes these fp32 matrices, named by keyword."""
        nodes = [helper.make_node("Identity", [tensor], [name]) for name, tensor in results.items()]
        outputs = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, None])
            for name in results
        ]
        needed = set(results.values())
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                nodes.append(node)
                needed.update(node.input)
        tensors = [tensor for tensor in self._tensors if tensor.name in needed]
        unused = set(_ONLY_BY_NEED if "input_ids" in needed else self.inputs) - needed
        inputs = [each for name, each in self.inputs.items() if name not in unused]
        model = helper.make_model(
            helper.make_graph(nodes[::-1], file, inputs, outputs, tensors),
            opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIB, 1)],
            ir_version=IR_VERSION,
            producer_name="embedscore",
        )
        (self.folder / file).write_bytes(model.SerializeToString())
