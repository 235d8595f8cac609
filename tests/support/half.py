"""Runs the GPU graphs on the CPU provider, as they are or with real fp16 rounding."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from embedscore.backends import gpu
from embedscore.backends.probe import runtime
from embedscore.bundle.folder import Bundle

HALF, FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT
_GIVES_OTHER_TYPE = ("Less", "Equal", "Not", "Shape")


def with_rounding(path):
    """The graph in fp32, with every tensor that was fp16 rounded to fp16.

    Left to itself, the CPU provider would keep most of them in fp32.
    """
    model = onnx.load(path)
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
    graph = model.graph
    graph.CopyFrom(helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))
    return model.SerializeToString()


@contextmanager
def on_cpu(target, rounded=False):
    """In the block, scorers on the CPU take the graph that was written for `target`."""
    choose, load = Bundle.graph, gpu.load_graph

    def load_rounded(bundle, file, *_):
        options = runtime().SessionOptions()
        options.graph_optimization_level = runtime().GraphOptimizationLevel.ORT_DISABLE_ALL
        graph = with_rounding(bundle.folder / file)
        return runtime().InferenceSession(graph, options, ["CPUExecutionProvider"])

    with (
        patch.object(Bundle, "graph", lambda b, layer, dtype, _: choose(b, layer, dtype, target)),
        patch.object(gpu, "load_graph", load_rounded if rounded else load),
    ):
        yield
