"""Attention over packed tokens.

Tokens stay packed end to end through every large matrix product, and are spread into padded rows
only here. So padding costs almost nothing, and a batch can be cut at any size. One Gather both
pads and splits the heads, which on a CPU takes about 0.6 of the time of MultiHeadAttention for
sentences, and the same for long texts.
"""

from onnx import TensorProto

from embedscore.export.builder import CONTRIB, Builder
from embedscore.export.ops.base import Array

_MASKED = -1e30  # added to the scores of padding


class Attention:
    """Adds the index arithmetic to a graph once, for all of its layers to share."""

    def __init__(self, graph: Builder, width: int, heads: int) -> None:
        self._graph = g = graph
        self._width = width
        self._heads = heads
        zero = g.integers(0)
        one = g.integers(1)
        flat = g.integers([-1])
        self._shape = g.op("Shape", g.input("input_ids"))
        length = g.op("Gather", self._shape, one)
        self._steps = g.op("Range", zero, length, one)
        lengths = g.op("Cast", g.input("lengths"), to=TensorProto.INT64)
        is_real = g.op("Less", self._steps, g.axes(lengths, 1))
        self._bias = g.axes(g.op("Where", is_real, g.floats(0.0), g.floats(_MASKED)), 1, 2)

        # For each packed token its place in the padded grid, and the reverse. Padding borrows
        # the token before it.
        is_real = g.op("Reshape", is_real, flat)
        self._places = g.op("Reshape", g.op("NonZero", is_real), flat)
        counted = g.op("CumSum", g.op("Cast", is_real, to=TensorProto.INT64), zero)
        rows = g.op("Reshape", g.op("Sub", counted, one), self._shape)

        # The same for each head's slice of a token: (tokens, heads) <-> (texts, heads, length).
        count = g.integers(heads)
        each_head = g.integers(list(range(heads)))
        self._spread = g.op("Add", g.axes(g.op("Mul", rows, count), 1), g.axes(each_head, 1))
        step = g.op("Mod", self._places, length)
        first = g.op("Add", g.op("Mul", g.op("Sub", self._places, step), count), step)
        self._collect = g.op("Add", g.axes(first, 1), g.op("Mul", each_head, length))

    def pack(self, padded: str) -> str:
        """(texts, length) -> (tokens,)."""
        g = self._graph
        return g.op("Gather", g.op("Reshape", padded, g.integers([-1])), self._places)

    def positions(self, padding_id: int | None) -> str:
        """(texts, length). With `padding_id`, they start above it and skip that token."""
        g = self._graph
        if padding_id is None:
            return g.op("Expand", self._steps, self._shape)
        pad = g.integers(padding_id)
        is_counted = g.op("Not", g.op("Equal", g.input("input_ids"), pad))
        counts = g.op("Cast", is_counted, to=TensorProto.INT64)
        return g.op("Add", g.op("Mul", g.op("CumSum", counts, g.integers(1)), counts), pad)

    def add_bias(self, by_distance: Array) -> None:
        """A score for each head, and each distance from query to key."""
        g = self._graph
        reach = by_distance.shape[1] // 2
        queries = g.axes(g.op("Add", self._steps, g.integers(reach)), 1)
        ends = g.integers(0), g.integers(2 * reach)
        distances = g.op("Clip", g.op("Sub", queries, self._steps), *ends)
        relative = g.op("Gather", g.weight("relative_bias", by_distance[None]), distances, axis=2)
        self._bias = g.op("Add", self._bias, relative)

    def __call__(self, query: str, key: str, value: str) -> str:
        g = self._graph
        size = self._width // self._heads
        slices = g.integers([-1, size])
        query, key, value = (
            g.op("Gather", g.op("Reshape", part, slices), self._spread)
            for part in (query, key, value)
        )
        scores = g.op("FusedMatMul", query, key, domain=CONTRIB, transB=1, alpha=size**-0.5)
        context = g.op("MatMul", g.op("Softmax", g.op("Add", scores, self._bias)), value)
        packed = g.op("Gather", g.op("Reshape", context, slices), self._collect)
        return g.op("Reshape", packed, g.integers([-1, self._width]))
