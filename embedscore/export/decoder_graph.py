"""Writes a decoder's graph, which gives one log-probability for each token of a text."""

from collections.abc import Iterator, Sequence

from onnx import TensorProto

from embedscore.bundles.contents import DecoderGraph, Graph
from embedscore.export.architectures.base import Architecture
from embedscore.export.checkpoint.weights import Weights
from embedscore.export.encoder_graph import file_name
from embedscore.export.ops.base import Linear, Ops, Rows

_SLICE = 4096  # words whose logits are held at once; a vocabulary has 50,000


def write_decoder(
    architecture: Architecture, weights: Weights, targets: Sequence[Ops]
) -> Iterator[Graph]:
    graph = targets[0].graph
    dtype = targets[0].dtype
    with graph.weights_in(f"weights-decoder.{dtype}.bin"):
        projection = architecture.to_vocabulary(weights)
        outputs = {
            ops: _likelihoods(ops, architecture.decode(ops, weights), projection) for ops in targets
        }
    for ops, likelihoods in outputs.items():
        file = file_name("decoder", ops)
        graph.save(file, likelihoods=likelihoods)
        yield DecoderGraph(file, architecture.layers, dtype, list(graph.weight_files), ops.target)


def _likelihoods(ops: Ops, hidden: Rows, projection: Linear) -> str:
    """Each slice of the vocabulary gives its total, and its logit nearest to the label."""
    g = ops.graph
    labels = g.axes(g.op("Cast", g.input("labels"), to=TensorProto.FLOAT), 1)
    starts = range(0, len(projection.bias), _SLICE)
    parts = [slice(start, start + _SLICE) for start in starts]
    linears = [
        Linear(f"{projection.name}.{part.start}", projection.matrix[:, part], projection.bias[part])
        for part in parts
    ]

    def at(columns: str, tensor: str) -> str:
        return g.op("GatherElements", tensor, g.op("Cast", columns, to=TensorProto.INT32), axis=1)

    picked = []
    totals = []
    for start, linear, rows in zip(
        starts, linears, ops.linears(ops.flat(hidden), *linears), strict=True
    ):
        logits = ops.in_fp32(rows)
        within = g.op("Sub", labels, g.floats(start))
        nearest = g.op("Clip", within, g.floats(0), g.floats(len(linear.bias) - 1))
        picked.append(at(nearest, logits))
        # On a CPU, LogSoftmax is vectorised and ReduceLogSumExp is not.
        totals.append(g.op("Sub", picked[-1], at(nearest, g.op("LogSoftmax", logits))))
    own = g.op("Floor", g.op("Div", labels, g.floats(_SLICE)))
    all_totals = g.op("Concat", *totals, axis=1)
    within_own = g.op("Sub", at(own, g.op("Concat", *picked, axis=1)), at(own, all_totals))
    return g.op("Add", within_own, at(own, g.op("LogSoftmax", all_totals)))
