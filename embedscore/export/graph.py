"""The encoder as ONNX: padded token ids in, one vector for each real token out.

Tokens stay packed end to end through every matrix product, and are spread into padded rows only
for attention. So padding costs almost nothing, and a batch can be cut at any size.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as value

from embedscore.bundle import PRODUCT_GRAPH, Graph
from embedscore.export.builder import CONTRIB, Builder
from embedscore.export.families import Architecture
from embedscore.export.weights import Weights

# Added to the attention scores of padding. The operator's default, -10000, is within reach of
# real scores in some models.
_MASKED = -1e30


def write_encoder(
    folder: Path, architecture: Architecture, weights: Weights, depth: int
) -> Iterator[Graph]:
    """Write a graph for each layer from 0 to `depth`. They share their weight files."""
    encoder = _Encoder(folder, architecture, weights)
    output = value("vectors", TensorProto.FLOAT, ["tokens", architecture.width])
    hidden = ""
    for layer in range(depth + 1):
        with encoder.graph.weights_in(f"weights-{layer:02}.fp32.bin"):
            hidden = encoder.layer(hidden, layer - 1) if layer else encoder.embeddings()
        file = f"layer-{layer:02}.fp32.onnx"
        encoder.graph.save(file, hidden, output)
        yield Graph(file, layer, "fp32", list(encoder.graph.weight_files))


def write_product(folder: Path) -> None:
    """Write the graph that gives every dot product between two texts' tokens."""
    sides = [value(side, TensorProto.FLOAT, [f"{side}_rows", "width"]) for side in ("a", "b")]
    graph = Builder(folder, sides)
    output = value("products", TensorProto.FLOAT, ["a_rows", "b_rows"])
    graph.save(PRODUCT_GRAPH, graph.op("Gemm", "a", "b", transB=1), output)


class _Encoder:
    def __init__(self, folder: Path, architecture: Architecture, weights: Weights) -> None:
        self.architecture = architecture
        self.weights = weights
        self.graph = g = Builder(
            folder,
            [
                value("input_ids", TensorProto.INT64, ["texts", "length"]),
                value("lengths", TensorProto.INT32, ["texts"]),
            ],
        )
        zero, one, self.flat = g.integers(0), g.integers(1), g.integers([-1])
        self.shape = g.op("Shape", "input_ids")
        self.steps = g.op("Range", zero, g.op("Gather", self.shape, one), one)
        lengths = g.op("Unsqueeze", g.op("Cast", "lengths", to=TensorProto.INT64), g.integers([1]))
        is_real = g.op("Reshape", g.op("Less", self.steps, lengths), self.flat)
        # For each packed token its place in the padded grid, and the reverse. Padding borrows
        # the token before it, and attention masks it out.
        self.places = g.op("Reshape", g.op("NonZero", is_real), self.flat)
        counted = g.op("CumSum", g.op("Cast", is_real, to=TensorProto.INT64), zero)
        self.rows = g.op("Reshape", g.op("Sub", counted, one), self.shape)
        self.attention_bias: list[str] = []

    def embeddings(self) -> str:
        g, width = self.graph, self.architecture.width
        words = self.weights.get("embeddings.word_embeddings.weight", -1, width)
        table = self.weights.get(
            "embeddings.position_embeddings.weight", self.architecture.position_rows, width
        )
        if self.architecture.family not in ("distilbert", "mpnet"):
            # Every token has type 0, so that row folds into the positions.
            table = (
                table + self.weights.get("embeddings.token_type_embeddings.weight", -1, width)[0]
            )
        if self.architecture.family == "mpnet":
            self.attention_bias = [self._relative_bias()]
        summed = g.op(
            "Add",
            g.op("Gather", g.weight("words", words), self._pack("input_ids", self.flat)),
            g.op("Gather", g.weight("positions", table), self._pack(self._positions(), self.flat)),
        )
        return self._norm(summed, "embeddings.LayerNorm")

    def layer(self, hidden: str, index: int) -> str:
        names, width = self.architecture.names, self.architecture.width
        inner_width = self.architecture.inner_width
        at = f"{names.stack}.{index}."
        mixed = self._product(self._attention(hidden, at), at + names.mix, width, width)
        hidden = self._add_and_norm(mixed, at + names.mix, hidden, at + names.mix_norm)
        inner = self._product(hidden, at + names.up, width, inner_width)
        inner = self._activate(inner, self._vector(f"{at}{names.up}.bias", inner_width))
        down = self._product(inner, at + names.down, inner_width, width)
        return self._add_and_norm(down, at + names.down, hidden, at + names.down_norm)

    def _positions(self) -> str:
        g = self.graph
        if self.architecture.padding_id is None:
            return g.op("Expand", self.steps, self.shape)
        pad = g.integers(self.architecture.padding_id)
        counts = g.op("Cast", g.op("Not", g.op("Equal", "input_ids", pad)), to=TensorProto.INT64)
        return g.op("Add", g.op("Mul", g.op("CumSum", counts, g.integers(1)), counts), pad)

    def _relative_bias(self) -> str:
        """MPNet's score for each head and each distance from query to key."""
        g, reach = self.graph, self.architecture.positions
        table = self.weights.get(
            "encoder.relative_attention_bias.weight", -1, self.architecture.heads
        )
        by_distance = table[distance_buckets(np.arange(-reach, reach + 1))].T[None]
        queries = g.op("Unsqueeze", g.op("Add", self.steps, g.integers(reach)), g.integers([1]))
        distances = g.op("Sub", queries, self.steps)
        return g.op("Gather", g.weight("relative_bias", by_distance), distances, axis=2)

    def _attention(self, hidden: str, at: str) -> str:
        g, names, width = self.graph, self.architecture.names, self.architecture.width
        parts = [at + part for part in (names.query, names.key, names.value)]
        bias = np.concatenate([self.weights.get(f"{part}.bias", width) for part in parts])
        context = g.op(
            "MultiHeadAttention",
            *(g.op("Gather", self._product(hidden, p, width, width), self.rows) for p in parts),
            g.weight(f"{at}attention.bias", bias),
            "lengths",
            *self.attention_bias,
            domain=CONTRIB,
            num_heads=self.architecture.heads,
            mask_filter_value=_MASKED,
        )
        return self._pack(context, g.integers([-1, width]))

    def _pack(self, padded: str, flat_shape: str) -> str:
        return self.graph.op("Gather", self.graph.op("Reshape", padded, flat_shape), self.places)

    def _product(self, rows: str, name: str, inputs: int, outputs: int) -> str:
        matrix = self.weights.get(f"{name}.weight", outputs, inputs).T
        return self.graph.op("MatMul", rows, self.graph.weight(f"{name}.weight", matrix))

    def _activate(self, rows: str, bias: str) -> str:
        g, activation = self.graph, self.architecture.activation
        if activation == "gelu":
            return g.op("BiasGelu", rows, bias, domain=CONTRIB)
        if activation == "gelu_tanh":
            return g.op("FastGelu", rows, bias, domain=CONTRIB)
        rows = g.op("Add", rows, bias)
        if activation == "silu":
            return g.op("Mul", rows, g.op("Sigmoid", rows))
        return g.op("Relu", rows)

    def _add_and_norm(self, product: str, name: str, residual: str, norm: str) -> str:
        # The fused SkipLayerNormalization is six times slower on a CPU than these three nodes.
        g = self.graph
        biased = g.op("Add", product, self._vector(f"{name}.bias", self.architecture.width))
        return self._norm(g.op("Add", biased, residual), norm)

    def _norm(self, rows: str, name: str) -> str:
        width, epsilon = self.architecture.width, self.architecture.epsilon
        scale, shift = (self._vector(f"{name}.{part}", width) for part in ("weight", "bias"))
        return self.graph.op("LayerNormalization", rows, scale, shift, epsilon=epsilon)

    def _vector(self, name: str, size: int) -> str:
        return self.graph.weight(name, self.weights.get(name, size))


def distance_buckets(distances: NDArray[np.int64]) -> NDArray[np.int64]:
    """MPNet's bucket for each query position minus key position.

    Each direction has 16: one each for distances below 8, then eight that widen by a factor of
    sqrt(2) up to 128. Squares keep the edges exact, where a logarithm would round.
    """
    size = np.abs(distances)
    far = 8 + np.searchsorted(64 << np.arange(1, 8), size**2, side="right")
    return np.where(size < 8, size, far) + np.where(distances < 0, 16, 0)
