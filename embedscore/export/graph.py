"""Writes a bundle's graphs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from onnx import TensorProto
from onnx.helper import make_tensor_value_info

from embedscore.bundle.folder import PRODUCT_GRAPH
from embedscore.bundle.records import Graph
from embedscore.export.architectures.base import Architecture
from embedscore.export.builder import Builder
from embedscore.export.ops.base import Ops
from embedscore.export.weights import Weights


def write_encoder(
    architecture: Architecture, weights: Weights, targets: Sequence[Ops], depth: int
) -> Iterator[Graph]:
    """A graph for each layer from 0 to `depth`, and each target. All share their weight files."""
    graph = targets[0].graph
    dtype = targets[0].dtype
    for layer in range(depth + 1):
        with graph.weights_in(f"weights-{layer:02}.{dtype}.bin"):
            if layer == 0:
                hidden = {ops: architecture.embed(ops, weights) for ops in targets}
            else:
                for ops in targets:
                    hidden[ops] = architecture.layer(ops, hidden[ops], weights, layer - 1)
            outputs = {ops.target: ops.output(hidden[ops]) for ops in targets}
        for target, vectors in outputs.items():
            file = f"layer-{layer:02}.{dtype}{'' if target == 'cpu' else f'.{target}'}.onnx"
            graph.save(file, vectors=vectors)
            yield Graph(file, layer, dtype, list(graph.weight_files), target)


def write_product(folder: Path) -> None:
    """Write the graph that gives every dot product between two texts' tokens."""
    sides = [make_tensor_value_info(s, TensorProto.FLOAT, [f"{s}_rows", "width"]) for s in "ab"]
    graph = Builder(folder, sides)
    graph.save(PRODUCT_GRAPH, products=graph.op("Gemm", "a", "b", transB=1))
