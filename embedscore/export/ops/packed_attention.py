"""Attention over packed tokens.

Tokens stay packed end to end through every large matrix product, and are spread into padded rows
only here. So padding costs almost nothing, and a batch can be cut at any size. One Gather both
pads and splits the heads, which on a CPU takes about 0.6 of the time of MultiHeadAttention for
sentences, and the same for long texts.
"""

from functools import cached_property

from onnx import TensorProto

from embedscore.export.graph_builder import CONTRIB, Builder
from embedscore.export.ops.base import Array, Heads, Pattern, Relative

_MASKED = -1e30  # added to the scores of padding


class PackedAttention:
    """Adds the index arithmetic to a graph once, for all of its layers to share."""

    def __init__(self, graph: Builder, width: int, heads: Heads) -> None:
        self._graph = g = graph
        self._width = width
        self._heads = heads
        self._near: dict[int, str] = {}
        self._buckets: tuple[str, str] | None = None
        zero = g.integers(0)
        one = g.integers(1)
        flat = g.integers([-1])
        self._shape = g.op("Shape", g.input("input_ids"))
        self._length = length = g.op("Gather", self._shape, one)
        self._steps = g.op("Range", zero, length, one)
        self._lengths = lengths = g.op("Cast", g.input("lengths"), to=TensorProto.INT64)
        is_real = g.op("Less", self._steps, g.axes(lengths, 1))
        self._bias = g.axes(g.op("Where", is_real, g.floats(0.0), g.floats(_MASKED)), 1, 2)
        self._padding = self._bias

        # For each packed token its place in the padded grid, and the reverse. Padding borrows
        # the token before it.
        is_real = g.op("Reshape", is_real, flat)
        self._places = g.op("Reshape", g.op("NonZero", is_real), flat)
        counted = g.op("CumSum", g.op("Cast", is_real, to=TensorProto.INT64), zero)
        self._rows = rows = g.op("Reshape", g.op("Sub", counted, one), self._shape)

        # The same for each head's slice of a token: (tokens, heads) <-> (texts, heads, length).
        count = g.integers(heads.of_queries)
        each_head = g.integers(list(range(heads.of_queries)))
        self._spread = self._spread_over(rows, list(range(heads.of_queries)))
        self._key_spread = self._spread
        if heads.of_keys < heads.of_queries:
            self._key_spread = self._spread_over(rows, heads.shared.tolist())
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

    @cached_property
    def starts(self) -> str:
        """The row of each text's first token."""
        return self._graph.op("Gather", self._rows, self._graph.integers(0), axis=1)

    def means(self, packed: str) -> str:
        """(tokens, width) -> (texts, width)."""
        g = self._graph
        shares = g.op("Softmax", g.op("Reshape", self._padding, g.integers([0, 1, -1])))
        means = g.op("MatMul", shares, g.op("Gather", packed, self._rows))
        return g.op("Reshape", means, g.integers([-1, self._width]))

    def has_neighbours(self) -> tuple[str, str]:
        g = self._graph
        steps = self.positions(None)
        last = g.axes(g.op("Sub", self._lengths, g.integers(1)), 1)

        def column(flags: str) -> str:
            return g.axes(g.op("Cast", self.pack(flags), to=TensorProto.FLOAT), 1)

        return column(g.op("Less", g.integers(0), steps)), column(g.op("Less", steps, last))

    def add_bias(self, by_distance: Array) -> str:
        """A score for each head, and each distance from query to key. Gives the table's name."""
        g = self._graph
        reach = by_distance.shape[1] // 2
        queries = g.axes(g.op("Add", self._steps, g.integers(reach)), 1)
        ends = g.integers(0), g.integers(2 * reach)
        distances = g.op("Clip", g.op("Sub", queries, self._steps), *ends)
        table = g.weight("relative_bias", by_distance[None])
        self._bias = g.op("Add", self._bias, g.op("Gather", table, distances, axis=2))
        return table

    def __call__(self, query: str, key: str, value: str, pattern: Pattern) -> str:
        g = self._graph
        size = self._heads.size
        slices = g.integers([-1, size])
        spread = self._source_spread if pattern.is_cross else self._key_spread
        query = g.op("Gather", g.op("Reshape", query, slices), self._spread)
        key, value = (
            g.op("Gather", g.op("Reshape", part, slices), spread) for part in (key, value)
        )
        scale = pattern.relative.scale if pattern.relative else size**-0.5
        scores = self._dots(query, key, scale)
        if pattern.relative:
            scores = g.op("Add", scores, self._relative(query, key, pattern.relative))
        bias = self._bias_for(pattern)
        context = g.op("MatMul", g.op("Softmax", g.op("Add", scores, bias)), value)
        packed = g.op("Gather", g.op("Reshape", context, slices), self._collect)
        return g.op("Reshape", packed, g.integers([-1, self._heads.of_queries * size]))

    def _dots(self, left: str, right: str, scale: float) -> str:
        return self._graph.op("FusedMatMul", left, right, domain=CONTRIB, transB=1, alpha=scale)

    def _bias_for(self, pattern: Pattern) -> str:
        if pattern.is_cross:
            return self._source_bias
        if pattern.is_causal:
            return self._causal_bias
        return self._bias if pattern.reach is None else self._within(pattern.reach)

    @cached_property
    def _source_spread(self) -> str:
        return self._spread_over(self._graph.input("source_rows"), self._heads.shared.tolist())

    def _spread_over(self, rows: str, heads: list[int]) -> str:
        """(texts, heads, length): where each of these heads' slices lies among the packed ones."""
        g = self._graph
        firsts = g.op("Mul", rows, g.integers(max(heads) + 1))
        return g.op("Add", g.axes(firsts, 1), g.axes(g.integers(heads), 1))

    @cached_property
    def _source_bias(self) -> str:
        g = self._graph
        return g.axes(g.op("Mul", g.input("source_padding"), g.floats(_MASKED)), 1, 2)

    @cached_property
    def _causal_bias(self) -> str:
        """Padding comes last, so this hides it too."""
        g = self._graph
        is_later = g.op("Less", g.axes(self._steps, 1), self._steps)
        return g.op("Where", is_later, g.floats(_MASKED), g.floats(0.0))

    def _within(self, reach: int) -> str:
        """The bias that also hides the tokens past this distance."""
        if reach not in self._near:
            g = self._graph
            distances = g.op("Abs", g.op("Sub", g.axes(self._steps, 1), self._steps))
            is_far = g.op("Less", g.integers(reach), distances)
            self._near[reach] = g.op("Where", is_far, g.floats(_MASKED), self._bias)
        return self._near[reach]

    def _relative(self, query: str, key: str, relative: Relative) -> str:
        """Each side meets only the 2 * length distances that can occur, not the whole table."""
        g = self._graph
        self._buckets = self._buckets or self._buckets_met(relative.buckets)

        def meet(rows: str, name: str, table: Array, buckets: str) -> str:
            stored = g.shared_weight(f"{relative.name}.{name}", table)
            met = g.op("Gather", stored, buckets, axis=1)
            return self._skewed(self._dots(rows, met, relative.scale))

        of_queries, of_keys = self._buckets
        by_query = meet(query, "keys", relative.keys, of_queries)
        by_key = meet(key, "queries", relative.queries, of_keys)
        return g.op("Add", by_query, g.op("Transpose", by_key, perm=[0, 1, 3, 2]))

    def _buckets_met(self, buckets: Array) -> tuple[str, str]:
        """For a query, then for a key: the bucket of each token from -length to length - 1 away."""
        g = self._graph
        reach = len(buckets) // 2
        table = g.constant(buckets)
        away = g.op("Range", g.op("Neg", self._length), self._length, g.integers(1))

        def look_up(distances: str) -> str:
            return g.op("Gather", table, g.op("Clip", distances, *map(g.integers, (0, 2 * reach))))

        middle = g.integers(reach)
        return look_up(g.op("Sub", middle, away)), look_up(g.op("Add", middle, away))

    def _skewed(self, scores: str) -> str:
        """From a column for each distance to one for each token, by rows that are one shorter."""
        g = self._graph
        length, flat_end, shorter = self._skew_sizes
        last_axis = g.integers([-1])
        flat = g.op("Reshape", scores, g.integers([0, 0, -1]))
        rows = g.op("Reshape", g.op("Slice", flat, length, flat_end, last_axis), shorter)
        return g.op("Slice", rows, g.integers([0]), length, last_axis)

    @cached_property
    def _skew_sizes(self) -> tuple[str, str, str]:
        g = self._graph
        length = g.axes(self._length, 0)
        end = g.op("Mul", g.op("Mul", length, length), g.integers(2))
        return length, end, g.op("Concat", g.integers([0, 0]), length, g.integers([-1]), axis=0)
