"""The encoder as ONNX for a GPU: fused operators for CUDA, and standard ones for TensorRT.

Neither graph asks for a tensor's shape, since ONNX Runtime would run such nodes on the CPU.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as value

from embedscore.bundle.records import Graph
from embedscore.errors import EmbedScoreError
from embedscore.export.attention import REACH, bias_by_distance
from embedscore.export.builder import CONTRIB, Builder
from embedscore.export.families import Architecture
from embedscore.export.graph import activate, read_embeddings
from embedscore.export.products import Array
from embedscore.export.weights import Weights

INPUTS = (
    value("input_ids", TensorProto.INT64, ["texts", "length"]),
    value("lengths", TensorProto.INT32, ["texts"]),
    value("places", TensorProto.INT64, ["tokens"]),
)
_MASKED = -3e4  # added to the scores of padding; the sum is still finite in fp16


class _Pair(NamedTuple):
    """The names of a product's or a LayerNorm's weights in the graph."""

    weight: str
    bias: str


class _Layer(NamedTuple):
    query: _Pair
    key: _Pair
    value: _Pair
    mix: _Pair
    mix_norm: _Pair
    up: _Pair
    down: _Pair
    down_norm: _Pair
    joined_bias: str  # the query's, key's and value's


def narrowed(array: Array, dtype: str, name: str) -> Array:
    if dtype == "fp16" and np.abs(array).max(initial=0) > np.finfo(np.float16).max:
        raise EmbedScoreError(f"The weight {name} is too large for fp16. Set dtype to 'fp32'.")
    return array.astype(np.float16 if dtype == "fp16" else np.float32, copy=False)


class PaddedGraph:
    def __init__(
        self, folder: Path, architecture: Architecture, weights: Weights, dtype: str
    ) -> None:
        self._architecture, self._weights, self._dtype = architecture, weights, dtype
        self._graph = Builder(folder, INPUTS)

    def write(self, depth: int) -> Iterator[Graph]:
        """Write both graphs for each layer from 0 to `depth`. All share their weight files."""
        g, dtype, rows = self._graph, self._dtype, [-1, self._architecture.width]
        fused = plain = ""
        for layer in range(depth + 1):
            with g.weights_in(f"weights-{layer:02}.{dtype}.bin"):
                if layer:
                    weights = self._add_weights(layer - 1)
                    fused = self._fused_layer(fused, weights)
                    plain = self._plain_layer(plain, weights)
                else:
                    fused = plain = self._embeddings()
            for target, hidden in (("cuda", fused), ("tensorrt", plain)):
                real = g.op("Gather", g.op("Reshape", hidden, g.integers(rows)), "places")
                file = f"layer-{layer:02}.{dtype}.{target}.onnx"
                g.save(file, vectors=self._wide(real))
                yield Graph(file, layer, dtype, list(g.weight_files), target)

    def _embeddings(self) -> str:
        g, shape = self._graph, self._architecture
        tables = read_embeddings(shape, self._weights)
        # Counting is done in floats, for which both providers have every operator.
        ids, one, axis = self._as_float("input_ids"), g.floats(1.0), g.integers(1)
        zeros = g.op("Mul", ids, g.floats(0.0))
        steps = g.op("CumSum", g.op("Add", zeros, one), axis, exclusive=1)
        is_padding = g.op("Not", g.op("Less", steps, g.axes(self._as_float("lengths"), 1)))
        mask = self._narrow(g.op("Mul", self._as_float(is_padding), g.floats(_MASKED)))
        # As an attention bias, the mask gets CUDA's memory-efficient kernel on every card. Plain
        # lengths would get cuDNN's on some, which plans anew for each shape.
        self._bias = g.op("Add", g.axes(mask, 1, 2), g.axes(self._narrow(zeros), 1, 3))
        if tables.relative is not None:
            self._bias = g.op("Add", self._bias, self._relative_bias(tables.relative, steps))
        if shape.padding_id is not None:
            pad = g.floats(shape.padding_id)
            counts = self._as_float(g.op("Not", g.op("Equal", ids, pad)))
            steps = g.op("Add", g.op("Mul", g.op("CumSum", counts, axis), counts), pad)
        found = g.op("Gather", self._weight("words", tables.words), "input_ids")
        table = g.weight("positions", tables.positions)
        placed = g.op("Gather", table, self._index(steps, shape.position_rows - 1))
        return self._norm(
            g.op("Add", self._wide(found), placed), self._pair("embeddings.LayerNorm")
        )

    def _relative_bias(self, table: Array, steps: str) -> str:
        g = self._graph
        steps = g.op("Gather", steps, g.integers(0))
        distances = g.op("Sub", g.axes(g.op("Add", steps, g.floats(REACH)), 1), steps)
        by_distance = self._weight("relative_bias", bias_by_distance(table))
        return g.op("Gather", by_distance, self._index(distances, 2 * REACH), axis=2)

    def _add_weights(self, index: int) -> _Layer:
        names, width = self._architecture.names, self._architecture.width
        inner, at = self._architecture.inner_width, f"{names.stack}.{index}."
        attended = [at + name for name in (names.query, names.key, names.value)]
        query, key, val = (self._pair(name, width, width) for name in attended)
        biases = [self._weights.get(f"{name}.bias", width) for name in attended]
        return _Layer(
            query,
            key,
            val,
            self._pair(at + names.mix, width, width),
            self._pair(at + names.mix_norm),
            self._pair(at + names.up, inner, width),
            self._pair(at + names.down, width, inner),
            self._pair(at + names.down_norm),
            self._weight(f"{at}joined_bias", np.concatenate(biases)),
        )

    def _fused_layer(self, hidden: str, layer: _Layer) -> str:
        g, shape = self._graph, self._architecture

        def add_and_norm(rows: str, product: _Pair, residual: str, norm: _Pair) -> str:
            inputs = g.op("MatMul", rows, product.weight), residual, *norm, product.bias
            return g.op("SkipLayerNormalization", *inputs, domain=CONTRIB, epsilon=shape.epsilon)

        parts = [g.op("MatMul", hidden, p.weight) for p in (layer.query, layer.key, layer.value)]
        inputs = *parts, layer.joined_bias, "", self._bias
        context = g.op("MultiHeadAttention", *inputs, domain=CONTRIB, num_heads=shape.heads)
        mixed = add_and_norm(context, layer.mix, hidden, layer.mix_norm)
        if fused := {"gelu": "BiasGelu", "gelu_tanh": "FastGelu"}.get(shape.activation):
            product = g.op("MatMul", mixed, layer.up.weight)
            inner = g.op(fused, product, layer.up.bias, domain=CONTRIB)
        else:
            inner = activate(g, self._dense(mixed, layer.up), shape.activation)
        return add_and_norm(inner, layer.down, mixed, layer.down_norm)

    def _plain_layer(self, hidden: str, layer: _Layer) -> str:
        g, shape = self._graph, self._architecture
        size = shape.width // shape.heads

        def heads(product: _Pair, *order: int) -> str:
            split = g.integers([0, 0, shape.heads, size])
            return g.op(
                "Transpose", g.op("Reshape", self._dense(hidden, product), split), perm=order
            )

        def add_and_norm(rows: str, residual: str, norm: _Pair) -> str:
            return self._norm(g.op("Add", self._wide(rows), self._wide(residual)), norm)

        scale = g.constant(narrowed(np.array(size**-0.5), self._dtype, "scale"))
        query = g.op("Mul", heads(layer.query, 0, 2, 1, 3), scale)
        scores = g.op("MatMul", query, heads(layer.key, 0, 2, 3, 1))
        shares = g.op("Softmax", g.op("Add", self._wide(scores), self._wide(self._bias)))
        context = g.op("MatMul", self._narrow(shares), heads(layer.value, 0, 2, 1, 3))
        context = g.op("Transpose", context, perm=[0, 2, 1, 3])
        context = g.op("Reshape", context, g.integers([0, 0, shape.width]))
        mixed = add_and_norm(self._dense(context, layer.mix), hidden, layer.mix_norm)
        inner = activate(g, self._dense(mixed, layer.up), shape.activation)
        return add_and_norm(self._dense(inner, layer.down), mixed, layer.down_norm)

    def _dense(self, rows: str, product: _Pair) -> str:
        g = self._graph
        return g.op("Add", g.op("MatMul", rows, product.weight), product.bias)

    def _norm(self, wide_rows: str, norm: _Pair) -> str:
        """In fp32: the squares of RoBERTa's largest activations would overflow."""
        inputs = wide_rows, *map(self._wide, norm)
        epsilon = self._architecture.epsilon
        return self._narrow(self._graph.op("LayerNormalization", *inputs, epsilon=epsilon))

    def _pair(self, name: str, *shape: int) -> _Pair:
        get, shape = self._weights.get, shape or (self._architecture.width,)
        return _Pair(
            self._weight(f"{name}.weight", get(f"{name}.weight", *shape).T),
            self._weight(f"{name}.bias", get(f"{name}.bias", shape[0])),
        )

    def _weight(self, name: str, array: Array) -> str:
        return self._graph.weight(name, narrowed(array, self._dtype, name))

    def _index(self, floats: str, last: int) -> str:
        g = self._graph
        return g.op("Cast", g.op("Clip", floats, g.floats(0), g.floats(last)), to=TensorProto.INT32)

    def _as_float(self, tensor: str) -> str:
        return self._graph.op("Cast", tensor, to=TensorProto.FLOAT)

    def _wide(self, tensor: str) -> str:
        return self._as_float(tensor) if self._dtype == "fp16" else tensor

    def _narrow(self, tensor: str) -> str:
        is_half = self._dtype == "fp16"
        return self._graph.op("Cast", tensor, to=TensorProto.FLOAT16) if is_half else tensor
