"""Attention over packed tokens.

Tokens stay packed end to end through every large matrix product, and are spread into padded rows
only here. So padding costs almost nothing, and a batch can be cut at any size. One Gather both
pads and splits the heads, which on a CPU takes about 0.6 of the time of MultiHeadAttention for
sentences, and the same for long texts.
"""

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from embedscore.export.builder import CONTRIB, Builder
from embedscore.export.families import Architecture

_MASKED = -1e30  # added to the scores of padding
REACH = 128  # MPNet tells no longer distances apart


class Attention:
    """Adds the index arithmetic to a graph once, for all of its layers to share."""

    def __init__(self, graph: Builder, architecture: Architecture) -> None:
        self._graph = g = graph
        self._width, self._heads = architecture.width, architecture.heads
        zero, one, flat = g.integers(0), g.integers(1), g.integers([-1])
        self.shape = g.op("Shape", "input_ids")
        length = g.op("Gather", self.shape, one)
        self.steps = g.op("Range", zero, length, one)
        is_real = g.op("Less", self.steps, g.axes(g.op("Cast", "lengths", to=TensorProto.INT64), 1))
        self._bias = g.axes(g.op("Where", is_real, g.floats(0.0), g.floats(_MASKED)), 1, 2)

        # For each packed token its place in the padded grid, and the reverse. Padding borrows
        # the token before it.
        is_real = g.op("Reshape", is_real, flat)
        self._places = g.op("Reshape", g.op("NonZero", is_real), flat)
        counted = g.op("CumSum", g.op("Cast", is_real, to=TensorProto.INT64), zero)
        rows = g.op("Reshape", g.op("Sub", counted, one), self.shape)

        # The same for each head's slice of a token: (tokens, heads) <-> (texts, heads, length).
        heads, each_head = g.integers(self._heads), g.integers(list(range(self._heads)))
        self._spread = g.op("Add", g.axes(g.op("Mul", rows, heads), 1), g.axes(each_head, 1))
        step = g.op("Mod", self._places, length)
        first = g.op("Add", g.op("Mul", g.op("Sub", self._places, step), heads), step)
        self._collect = g.op("Add", g.axes(first, 1), g.op("Mul", each_head, length))

    def pack(self, padded: str) -> str:
        """(texts, length) -> (tokens,)."""
        g = self._graph
        return g.op("Gather", g.op("Reshape", padded, g.integers([-1])), self._places)

    def add_relative_bias(self, table: NDArray[np.float32]) -> None:
        """MPNet's score for each head and each distance from query to key."""
        g = self._graph
        by_distance = bias_by_distance(table)
        queries = g.axes(g.op("Add", self.steps, g.integers(REACH)), 1)
        ends = g.integers(0), g.integers(2 * REACH)
        distances = g.op("Clip", g.op("Sub", queries, self.steps), *ends)
        relative = g.op("Gather", g.weight("relative_bias", by_distance), distances, axis=2)
        self._bias = g.op("Add", self._bias, relative)

    def __call__(self, query: str, key: str, value: str) -> str:
        g, size = self._graph, self._width // self._heads
        slices = g.integers([-1, size])
        query, key, value = (
            g.op("Gather", g.op("Reshape", part, slices), self._spread)
            for part in (query, key, value)
        )
        scores = g.op("FusedMatMul", query, key, domain=CONTRIB, transB=1, alpha=size**-0.5)
        context = g.op("MatMul", g.op("Softmax", g.op("Add", scores, self._bias)), value)
        packed = g.op("Gather", g.op("Reshape", context, slices), self._collect)
        return g.op("Reshape", packed, g.integers([-1, self._width]))


def bias_by_distance(table: NDArray[np.float32]) -> NDArray[np.float32]:
    """(1, heads, distances), for a query minus a key position from -REACH to REACH."""
    return table[distance_buckets(np.arange(-REACH, REACH + 1))].T[None]


def distance_buckets(distances: NDArray[np.int64]) -> NDArray[np.int64]:
    """MPNet's bucket for each query position minus key position.

    Each direction has 16: one each for distances below 8, then eight that widen by a factor of
    sqrt(2) up to 128. Squares keep the edges exact, where a logarithm would round.
    """
    size = np.abs(distances)
    far = 8 + np.searchsorted(64 << np.arange(1, 8), size**2, side="right")
    return np.where(size < 8, size, far) + np.where(distances < 0, 16, 0)
