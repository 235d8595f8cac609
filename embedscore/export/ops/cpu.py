"""fp32 on a CPU. Tokens stay packed end to end through every large product."""

from typing import NamedTuple

import numpy as np

from embedscore.export.graph_builder import CONTRIB, Builder
from embedscore.export.ops.base import (
    FUSED_ACTIVATIONS,
    Array,
    Embeddings,
    Linear,
    Norm,
    Ops,
    Pattern,
    Rows,
)
from embedscore.export.ops.packed_attention import PackedAttention

_CACHE_LINE = 16  # floats


class StoredProduct(NamedTuple):
    """The names of a product's weights in the graph, and what they leave unsaid."""

    matrix: str
    rows: str  # the name under which its input is calibrated
    bias: Array | float = 0.0  # that the matrix holds in a further row
    scales: str = ""
    shift: Array | float = 0.0
    balance: str = ""


class StoredNorm(NamedTuple):
    scale: str
    bias: str
    epsilon: float


class CpuOps(Ops):
    target = "cpu"
    token_axes = 1

    def __init__(self, graph: Builder, dtype: str, width: int, heads: int) -> None:
        super().__init__(graph, dtype, width, heads)
        self.multiplied: list[Rows] = []  # kept for calibration
        # These are for the kernel's plan. Each is found by the tensor that it makes.
        self.products: dict[str, StoredProduct] = {}
        self.norms: dict[str, StoredNorm] = {}
        self.by_distance = ""
        self._attention = PackedAttention(graph, width, heads)

    def embed(self, tables: Embeddings, norm: Norm) -> Rows:
        g = self.graph
        pack = self._attention.pack
        found = self._look_up(tables.words, pack(g.input("input_ids")))
        if tables.positions is None:
            return self.norm(Rows(found), norm)
        positions = g.weight("positions", tables.positions)
        placed = g.op("Gather", positions, pack(self._attention.positions(tables.padding_id)))
        if tables.token_types is not None:
            types = g.weight("token_types", tables.token_types)
            placed = g.op("Add", placed, g.op("Gather", types, pack(g.input("token_types"))))
        return self.add_and_norm(Rows(found), Rows(placed), norm)

    def bias_attention(self, by_distance: Array) -> None:
        self.by_distance = self._attention.add_bias(by_distance)

    def linears(self, rows: Rows, *linears: Linear) -> list[Rows]:
        g = self.graph
        self.multiplied.append(rows)
        # Rows that lie a multiple of 4 KiB apart compete for one set of the L1 cache. The AVX-512
        # kernel reads 12 at once, and runs 1.4 times as fast with a cache line between.
        # Filled with ones, that line also brings in the bias.
        is_padded = len(linears[0].matrix) % 1024 == 0
        tensor = rows.tensor
        if is_padded:
            tensor = g.op("Pad", tensor, g.integers([0, 0, 0, _CACHE_LINE]), g.floats(1.0))
        results = []
        for linear in linears:
            matrix = linear.matrix
            bias: Array | float = bias_after(linear, rows.offset)
            if is_padded:
                matrix = np.pad(matrix, [(0, _CACHE_LINE), (0, 0)])
                matrix[-1] = bias
            stored = g.weight(linear.name, matrix)
            product = g.op("MatMul", tensor, stored)
            self.products[product] = StoredProduct(stored, rows.name, bias if is_padded else 0.0)
            results.append(Rows(product, 0.0 if is_padded else bias, linear.name))
        return results

    def activate(self, rows: Rows, activation: str) -> Rows:
        if activation not in FUSED_ACTIVATIONS or not np.any(rows.offset):
            return super().activate(rows, activation)
        bias = self.graph.weight("shift", np.asarray(rows.offset, np.float32))
        tensor = self.graph.op(FUSED_ACTIVATIONS[activation], rows.tensor, bias, domain=CONTRIB)
        return Rows(tensor, is_activated=True)

    def attention(self, query: Rows, key: Rows, value: Rows, pattern: Pattern) -> Rows:
        keys = key.tensor if pattern.key_bias_cancels else self.settled(key)
        context = self._attention(self.settled(query), keys, value.tensor, pattern)
        # The value's bias passes through unchanged, since attention's weights sum to 1.
        return Rows(context, value.offset, f"{value.name}.context")

    def add(self, rows: Rows, residual: Rows) -> Rows:
        summed = self.graph.op("Add", rows.tensor, residual.tensor)
        return Rows(summed, rows.offset + residual.offset)

    def norm(self, rows: Rows, norm: Norm) -> Rows:
        # On a CPU the fused SkipLayerNormalization takes six times as long as a sum and this.
        g = self.graph
        centre = self._centre(norm.name)
        tensor = self.settled(rows)
        scale = g.weight(f"{norm.name}.weight", norm.scale)
        bias = g.weight(f"{norm.name}.bias", (norm.bias - centre).astype(np.float32))
        normed = g.op("LayerNormalization", tensor, scale, bias, epsilon=norm.epsilon)
        self.norms[normed] = StoredNorm(scale, bias, norm.epsilon)
        return Rows(normed, centre, norm.name)

    def settled(self, rows: Rows) -> str:
        shift = np.asarray(rows.offset, np.float32)
        if not shift.any():
            return rows.tensor
        return self.graph.op("Add", rows.tensor, self.graph.weight("shift", shift))

    def flat(self, rows: Rows) -> Rows:
        return rows

    def in_fp32(self, rows: Rows) -> str:
        return self.settled(rows)

    def source(self) -> Rows:
        return Rows(self.graph.input("source"), name="source")

    def first(self, rows: Rows) -> Rows:
        return rows._replace(tensor=self.graph.op("Gather", rows.tensor, self._attention.starts))

    def pooled(self, rows: Rows, mean: bool) -> str:
        return self._attention.means(self.settled(rows)) if mean else self.settled(rows)

    def table(self, name: str, array: Array) -> str:
        return self.graph.shared_weight(name, array.astype(np.float32))

    def steps(self, last: int) -> str:
        return self._attention.pack(self._attention.positions(None))  # no window is that long

    def has_neighbours(self) -> tuple[str, str]:
        return self._attention.has_neighbours()

    def _look_up(self, words: Array, ids: str) -> str:
        return self.graph.op("Gather", self.graph.weight("words", words), ids)

    def _centre(self, name: str) -> Array | float:
        """The offset that the rows of this name had best come with."""
        return 0.0


def bias_after(linear: Linear, offset: Array | float) -> Array:
    """The bias, with the share of an offset that the input rows leave out."""
    return linear.bias + np.dot(offset, linear.matrix) if np.any(offset) else linear.bias
