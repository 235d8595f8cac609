"""Runs the GPU graphs on the CPU provider, as they are or with real fp16 rounding."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from embedscore.backends.base import Device, Placement
from embedscore.backends.gpu import providers, runner
from embedscore.backends.gpu.backend import GpuBackend
from embedscore.backends.gpu.probe import runtime
from embedscore.backends.gpu.session import GpuSession
from embedscore.bundles.bundle import Bundle
from embedscore.metrics.base import model as metrics_model

TARGETS = ("packed", "tensorrt")
HALF, FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT
_GIVES_OTHER_TYPE = ("Less", "Equal", "Not", "Shape")


def round_halves(model):
    """The graph in fp32, with every tensor that was fp16 rounded to fp16.

    Left to itself, the CPU provider would keep most of them in fp32.
    """
    halves = {tensor.name for tensor in model.graph.initializer if tensor.data_type == HALF}
    for tensor in model.graph.initializer:
        if tensor.name in halves:
            wide = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        is_half = (
            node.input[:1] and node.input[0] in halves and node.op_type not in _GIVES_OTHER_TYPE
        )
        if node.op_type == "Cast" and (is_half := node.attribute[0].i == HALF):
            node.attribute[0].i = FLOAT
        if is_half:
            name = node.output[0]
            halves.add(name)
            node.output[0] = f"{name}_exact"
            nodes.append(helper.make_node("Cast", [f"{name}_exact"], [f"{name}_16"], to=HALF))
            nodes.append(helper.make_node("Cast", [f"{name}_16"], [name], to=FLOAT))
    set_nodes(model, nodes)


def set_nodes(model, nodes):
    graph = model.graph
    graph.CopyFrom(helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))


# CUDA's packed attention as ONNX Runtime specifies it. `slots` has each token's place in a padded
# grid, and then the places of the padding. `offsets` has where each text starts.
_UNPACKED = """
    _zero = Constant <value_ints = [0]> ()
    _one = Constant <value_ints = [1]> ()
    _last = Constant <value_ints = [-1]> ()
    _far = Constant <value_ints = [1000000000]> ()
    _starts = Slice(offsets, _zero, _last)
    _stops = Slice(offsets, _one, _far)
    _lengths = Sub(_stops, _starts)
    _wide = Cast <to = 7> (slots)
    _flat = Reshape(_wide, _last)
    _size = Shape(_flat)
    _tokens = Shape <end = 1> ({0})
    _sorted, _row_of_slot = TopK <largest = 0> (_flat, _size)
    _rows = Mod(_row_of_slot, _tokens)
    _grid = Shape(slots)
    _row_grid = Reshape(_rows, _grid)
    _q = Gather({0}, _row_grid)
    _k = Gather({1}, _row_grid)
    _v = Gather({2}, _row_grid)
    _padded = com.microsoft.MultiHeadAttention <num_heads = {heads}> (_q, _k, _v, {3}, _lengths)
    _matrix = Flatten <axis = 2> (_padded)
    _real = Slice(_flat, _zero, _tokens)
    {out} = Gather(_matrix, _real)
"""


def unpack_attention(model):
    """The CPU provider has no PackedMultiHeadAttention."""
    nodes = []
    for node in model.graph.node:
        if node.op_type != "PackedMultiHeadAttention":
            nodes.append(node)
            continue
        assert node.input[4:] == ["slots", "offsets"]
        [heads] = node.attribute
        text = _UNPACKED.format("Q", "K", "V", "BIAS", heads=heads.i, out="OUT")
        names = dict(zip(["Q", "K", "V", "BIAS"], node.input, strict=False), OUT=node.output[0])
        for part in onnx.parser.parse_graph(f"g () => () {{{text}}}").node:
            for place in (part.input, part.output):
                place[:] = [node.name + n if n[0] == "_" else names.get(n, n) for n in place]
            nodes.append(part)
    set_nodes(model, nodes)


@contextmanager
def on_cpu(target, rounded=False):
    """In the block, scorers on the CPU get the GPU's back end, and the graph for `target`."""
    twin = Bundle.twin

    def load(bundle, file, *_):
        model = onnx.load(bundle.folder / file)
        if rounded:
            round_halves(model)
        unpack_attention(model)
        options = runtime().SessionOptions()
        options.graph_optimization_level = runtime().GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        return runtime().InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    with (
        patch.object(Bundle, "twin", lambda bundle, like, _: twin(bundle, like, target)),
        patch.object(metrics_model, "open_backend", GpuBackend),
        patch.object(runner, "load_graph", load),
    ):
        yield


def profiled_inputs(backend):
    """Those that TensorRT is given shapes for, and those that the back end's graph takes."""
    placement = Placement(Device("tensorrt"))
    options = providers.tensorrt_options(backend.bundle, backend.graph, placement, None, 4, 16)
    shaped = {shape.split(":")[0] for shape in options["trt_profile_max_shapes"].split(",")}
    graph = onnx.load(backend.bundle.folder / backend.graph.file).graph
    return shaped, {each.name for each in graph.input}


@dataclass
class Seen:
    batches: int = 0
    rows: int = 0  # that go through the encoder's products
    tokens: int = 0  # that are real
    to_device: int = 0  # bytes
    to_host: int = 0
    threads: set[threading.Thread] = field(default_factory=set)


@contextmanager
def watching_runs() -> Iterator[Seen]:
    seen = Seen()
    run = GpuSession._run

    def on_host(tensors: dict[str, Any]) -> int:
        return sum(each.nbytes for each in tensors.values() if isinstance(each, np.ndarray))

    def watched(self: GpuSession, inputs: Any, outputs: Any, options: Any) -> None:
        seen.threads.add(threading.current_thread())
        seen.to_device += on_host(inputs)
        seen.to_host += on_host(outputs)
        if "input_ids" in inputs:
            is_packed = "offsets" in inputs or "rows" in inputs
            seen.batches += 1
            seen.rows += inputs["places" if is_packed else "input_ids"].size
            seen.tokens += int(inputs["lengths"].sum())
        run(self, inputs, outputs, options)

    with patch.object(GpuSession, "_run", watched):
        yield seen
