"""Writes a bundle's graphs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from onnx import TensorProto
from onnx.helper import make_tensor_value_info

from embedscore.bundles.bundle import PRODUCT_GRAPH
from embedscore.bundles.contents import Graph, PairGraph
from embedscore.export.architectures.base import Architecture, ClassifierHead
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.graph_builder import Builder
from embedscore.export.ops.base import Linear, Ops, Rows, activated
from embedscore.export.ops.cpu import CpuOps
from embedscore.export.plan_writer import PlanWriter
from embedscore.kernels.encoder.plan import write_plan

_START_GRAPH, _ENDING_GRAPH, _HEAD_GRAPH = "start.onnx", "ending.onnx", "head.onnx"


def write_encoder(
    architecture: Architecture,
    weights: Weights,
    targets: Sequence[Ops],
    depth: int,
    labels: int = 0,
    labels_tokens: bool = False,
) -> Iterator[Graph]:
    """A graph for each layer from 0 to `depth`, and each target. All share their weight files.

    With `labels`, the classifier's graphs follow.
    """
    graph = targets[0].graph
    dtype = targets[0].dtype
    planner = PlanWriter(targets[0]) if isinstance(targets[0], CpuOps) else None
    hidden: dict[Ops, Rows] = {}
    has_ending = type(architecture).finish is not Architecture.finish
    for layer in range(depth + 1):
        below = hidden
        with graph.weights_in(f"weights-{layer:02}.{dtype}.bin"):
            if layer == 0:
                hidden = {ops: architecture.embed(ops, weights) for ops in targets}
            else:
                hidden = {
                    ops: architecture.layer(ops, below[ops], weights, layer - 1) for ops in targets
                }
            outputs = {
                ops: ops.output(architecture.finish(ops, hidden[ops], weights)) for ops in targets
            }
            if planner:
                planner.add(hidden[targets[0]])
            if planner and has_ending and planner.plan.first == layer:
                _write_start_and_ending(architecture, weights, targets[0], hidden[targets[0]])
        for ops, vectors in outputs.items():
            file = file_name(f"layer-{layer:02}", ops)
            graph.save(file, vectors=vectors)
            yield Graph(file, layer, dtype, list(graph.weight_files), ops.target)
    if planner:
        plan = planner.plan._replace(pools_mean=architecture.pools_mean)
        if has_ending:
            plan = plan._replace(start=_START_GRAPH, ending=_ENDING_GRAPH)
        write_plan(graph.folder, plan._replace(head=_HEAD_GRAPH if labels else None))
    if not labels:
        return
    head = architecture.head(weights, labels)
    with graph.weights_in(f"weights-classifier.{dtype}.bin"):
        for ops in targets:
            if labels_tokens:
                outputs[ops] = _logits(graph, outputs[ops], head)
                continue
            rows = hidden[ops]
            if not architecture.pools_mean:  # then most of the last layer is needed for one token
                rows = architecture.layer(ops, below[ops], weights, depth - 1, only_first=True)
            pooled = ops.pooled(architecture.finish(ops, rows, weights), architecture.pools_mean)
            outputs[ops] = _logits(graph, pooled, head)
        if planner:
            graph.save(_HEAD_GRAPH, logits=_logits(graph, graph.input("pooled"), head))
    for ops, logits in outputs.items():
        file = file_name("classifier", ops)
        graph.save(file, logits=logits)
        yield PairGraph(file, depth, dtype, list(graph.weight_files), ops.target)


def _write_start_and_ending(
    architecture: Architecture, weights: Weights, ops: Ops, rows: Rows
) -> None:
    """The graphs that run before and after the kernel."""
    ops.graph.save(_START_GRAPH, vectors=ops.output(rows))
    ended = architecture.finish(ops, Rows(ops.graph.input("pooled")), weights)
    ops.graph.save(_ENDING_GRAPH, vectors=ops.output(ended))


def file_name(stem: str, ops: Ops) -> str:
    return f"{stem}.{ops.dtype}{'' if ops.target == 'cpu' else f'.{ops.target}'}.onnx"


def _logits(g: Builder, pooled: str, head: ClassifierHead) -> str:
    """In fp32 on every target. It is little work, and no later step would average an error out."""

    def product(rows: str, linear: Linear) -> str:
        matrix = g.shared_weight(f"{linear.name}.weight", linear.matrix)
        bias = g.shared_weight(f"{linear.name}.bias", linear.bias)
        return g.op("Add", g.op("MatMul", rows, matrix), bias)

    rows = activated(g, product(pooled, head.dense), head.activation)
    if head.norm:
        assert head.norm.bias is not None
        scale = g.shared_weight(f"{head.norm.name}.weight", head.norm.scale)
        bias = g.shared_weight(f"{head.norm.name}.bias", head.norm.bias)
        rows = g.op("LayerNormalization", rows, scale, bias, epsilon=head.norm.epsilon)
    return product(rows, head.out)


def write_product(folder: Path) -> None:
    """Write the graph that gives every dot product between two texts' tokens."""
    sides = [make_tensor_value_info(s, TensorProto.FLOAT, [f"{s}_rows", "width"]) for s in "ab"]
    graph = Builder(folder, sides)
    graph.save(PRODUCT_GRAPH, products=graph.op("Gemm", "a", "b", transB=1))
