"""The encoder as ONNX for a CPU: padded token ids in, one vector for each real token out."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as value

from embedscore.bundle.folder import PRODUCT_GRAPH
from embedscore.bundle.records import Graph
from embedscore.export.attention import Attention
from embedscore.export.builder import Builder
from embedscore.export.families import Architecture
from embedscore.export.products import Array, Linear, Products, Rows, Site, shifted
from embedscore.export.weights import Weights


def write_product(folder: Path) -> None:
    """Write the graph that gives every dot product between two texts' tokens."""
    sides = [value(side, TensorProto.FLOAT, [f"{side}_rows", "width"]) for side in ("a", "b")]
    graph = Builder(folder, sides)
    graph.save(PRODUCT_GRAPH, products=graph.op("Gemm", "a", "b", transB=1))


class Embeddings(NamedTuple):
    words: Array
    positions: Array
    relative: Array | None  # MPNet's attention bias


def read_embeddings(shape: Architecture, weights: Weights) -> Embeddings:
    get, relative = weights.get, None
    words = get("embeddings.word_embeddings.weight", -1, shape.width)
    table = get("embeddings.position_embeddings.weight", shape.position_rows, shape.width)
    if shape.family not in ("distilbert", "mpnet"):
        # Every token has type 0, so that row folds into the positions.
        table = table + get("embeddings.token_type_embeddings.weight", -1, shape.width)[0]
    if shape.family == "mpnet":
        relative = get("encoder.relative_attention_bias.weight", -1, shape.heads)
    return Embeddings(words, table, relative)


def activate(g: Builder, tensor: str, activation: str) -> str:
    if activation == "silu":
        return g.op("Mul", tensor, g.op("Sigmoid", tensor))
    if activation == "relu":
        return g.op("Relu", tensor)
    return g.op("Gelu", tensor, approximate="tanh" if activation == "gelu_tanh" else "none")


class EncoderGraph:
    def __init__(
        self, folder: Path, architecture: Architecture, weights: Weights, products: Products
    ) -> None:
        self._architecture, self._weights, self._products = architecture, weights, products
        self.graph = Builder(
            folder,
            [
                value("input_ids", TensorProto.INT64, ["texts", "length"]),
                value("lengths", TensorProto.INT32, ["texts"]),
            ],
        )
        self._attention = Attention(self.graph, architecture)

    def write(self, depth: int) -> Iterator[Graph]:
        """Write a graph for each layer from 0 to `depth`. They share their weight files."""
        dtype, hidden = self._products.dtype, Rows("")
        for layer in range(depth + 1):
            with self.graph.weights_in(f"weights-{layer:02}.{dtype}.bin"):
                hidden = self._layer(hidden, layer - 1) if layer else self._embeddings()
                vectors = shifted(self.graph, hidden)
            file = f"layer-{layer:02}.{dtype}.onnx"
            self.graph.save(file, vectors=vectors)
            yield Graph(file, layer, dtype, list(self.graph.weight_files))

    def _embeddings(self) -> Rows:
        g, tables = self.graph, read_embeddings(self._architecture, self._weights)
        if tables.relative is not None:
            self._attention.add_relative_bias(tables.relative)
        found = self._products.look_up(g, tables.words, self._attention.pack("input_ids"))
        placed = g.op(
            "Gather",
            g.weight("positions", tables.positions),
            self._attention.pack(self._positions()),
        )
        return self._add_and_norm(Rows(found), Rows(placed), "embeddings.LayerNorm", (0, "hidden"))

    def _positions(self) -> str:
        g = self.graph
        if self._architecture.padding_id is None:
            return g.op("Expand", self._attention.steps, self._attention.shape)
        pad = g.integers(self._architecture.padding_id)
        counts = g.op("Cast", g.op("Not", g.op("Equal", "input_ids", pad)), to=TensorProto.INT64)
        return g.op("Add", g.op("Mul", g.op("CumSum", counts, g.integers(1)), counts), pad)

    def _layer(self, hidden: Rows, index: int) -> Rows:
        names, width = self._architecture.names, self._architecture.width
        inner_width, at = self._architecture.inner_width, f"{names.stack}.{index}."

        def dense(site: str, rows: Rows, inputs: int, outputs: int, *parts: str) -> list[Rows]:
            get = self._weights.get
            linears = [
                Linear(name, get(f"{name}.weight", outputs, inputs).T, get(f"{name}.bias", outputs))
                for name in (at + part for part in parts)
            ]
            return self._products.apply(self.graph, (index, site), rows, linears)

        query, key, val = dense("hidden", hidden, width, width, names.query, names.key, names.value)
        # The key's bias lifts all of a query's scores alike, which softmax ignores. The value's
        # passes through unchanged, since attention's weights sum to 1.
        context = self._attention(shifted(self.graph, query), key.tensor, val.tensor)
        [mixed] = dense("context", Rows(context, val.offset), width, width, names.mix)
        mixed = self._add_and_norm(mixed, hidden, at + names.mix_norm, (index, "mixed"))
        [inner] = dense("mixed", mixed, width, inner_width, names.up)
        inner = Rows(
            activate(self.graph, shifted(self.graph, inner), self._architecture.activation)
        )
        [down] = dense("inner", inner, inner_width, width, names.down)
        return self._add_and_norm(down, mixed, at + names.down_norm, (index + 1, "hidden"))

    def _add_and_norm(self, rows: Rows, residual: Rows, name: str, reader: Site) -> Rows:
        # On a CPU the fused SkipLayerNormalization takes six times as long as these three nodes.
        g, width, centre = self.graph, self._architecture.width, self._products.centre(reader)
        summed = Rows(g.op("Add", rows.tensor, residual.tensor), rows.offset + residual.offset)
        scale, bias = (self._weights.get(f"{name}.{part}", width) for part in ("weight", "bias"))
        normed = g.op(
            "LayerNormalization",
            shifted(g, summed),
            g.weight(f"{name}.weight", scale),
            g.weight(f"{name}.bias", (bias - centre).astype(np.float32)),
            epsilon=self._architecture.epsilon,
        )
        return Rows(normed, centre)
