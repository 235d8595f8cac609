"""What the two GPU targets share: a padded grid of ids, fp16 or fp32, and one copy of the weights.

Neither asks for a tensor's shape, since ONNX Runtime would run such nodes on the CPU.
"""

from functools import cached_property

import numpy as np
from onnx import TensorProto

from embedscore.errors import EmbedScoreError
from embedscore.export.graph_builder import Builder
from embedscore.export.ops.base import (
    Array,
    Embeddings,
    Heads,
    Linear,
    Norm,
    Ops,
    Pattern,
    Relative,
    Rows,
)

_MASKED = -3e4  # added to the scores of padding; the sum is still finite in fp16


def narrowed(array: Array, dtype: str, name: str) -> Array:
    if dtype == "fp16" and np.abs(array).max(initial=0) > np.finfo(np.float16).max:
        raise EmbedScoreError(f"The weight {name} is too large for fp16. Set dtype to 'fp32'.")
    return array.astype(np.float16 if dtype == "fp16" else np.float32, copy=False)


class PaddedOps(Ops):
    token_axes = 2
    _zeros: str  # one for each token
    _steps: str  # each token's place in its text
    _is_padding: str
    _attention_bias: str

    def __init__(self, graph: Builder, dtype: str, width: int, heads: Heads) -> None:
        super().__init__(graph, dtype, width, heads)
        self._near: dict[int, str] = {}
        self._buckets = ""

    def embed(self, tables: Embeddings, norm: Norm | None) -> Rows:
        g = self.graph
        # Counting is done in floats, for which both providers have every operator.
        ids = self._as_float(g.input("input_ids"))
        across = g.integers(1)
        self._zeros = zeros = g.op("Mul", ids, g.floats(0.0))
        self._steps = steps = g.op("CumSum", g.op("Add", zeros, g.floats(1.0)), across, exclusive=1)
        is_padding = g.op("Not", g.op("Less", steps, g.axes(self._as_float(g.input("lengths")), 1)))
        self._is_padding = is_padding
        mask = self._narrow(g.op("Mul", self._as_float(is_padding), g.floats(_MASKED)))
        self._attention_bias = g.op("Add", g.axes(mask, 1, 2), g.axes(self._narrow(zeros), 1, 3))
        if tables.padding_id is not None:
            pad = g.floats(tables.padding_id)
            # ONNX Runtime for CUDA 12 would run Equal on the CPU.
            counts = g.op("Min", g.op("Abs", g.op("Sub", ids, pad)), g.floats(1.0))
            steps = g.op("Add", g.op("Mul", g.op("CumSum", counts, across), counts), pad)
        found = g.op("Gather", self.table("words", tables.words), self._own(g.input("input_ids")))
        if tables.positions is None:
            return self._norm(self._wide(found), norm)
        positions = g.shared_weight("positions", tables.positions)
        placed = g.op("Gather", positions, self._own(self._index(steps, len(tables.positions) - 1)))
        if tables.token_types is not None:
            types = g.shared_weight("token_types", tables.token_types)
            placed = g.op("Add", placed, g.op("Gather", types, self._own(g.input("token_types"))))
        return self._norm(g.op("Add", self._wide(found), placed), norm)

    def bias_attention(self, by_distance: Array) -> None:
        g = self.graph
        reach = by_distance.shape[1] // 2
        table = self.table("relative_bias", by_distance[None])
        found = g.op("Gather", table, self._index(self._distances(reach), 2 * reach), axis=2)
        self._attention_bias = g.op("Add", self._attention_bias, found)

    def linears(self, rows: Rows, *linears: Linear) -> list[Rows]:
        tensor = self.settled(rows)
        results = []
        for linear in linears:
            matrix = self.table(f"{linear.name}.weight", linear.matrix)
            results.append(Rows(self.graph.op("MatMul", tensor, matrix), linear.bias, linear.name))
        return results

    def add(self, rows: Rows, residual: Rows) -> Rows:
        """In fp32, since a sum that runs through every layer grows past fp16's range."""
        summed = self.graph.op("Add", self.in_fp32(rows), self.in_fp32(residual))
        return Rows(summed, is_wide=True)

    def norm(self, rows: Rows, norm: Norm) -> Rows:
        return self._norm(self.in_fp32(rows), norm)

    def first(self, rows: Rows) -> Rows:
        g = self.graph
        return rows._replace(tensor=g.op("Gather", rows.tensor, g.integers([0]), axis=1))

    def pooled(self, rows: Rows, mean: bool) -> str:
        g = self.graph
        tensor = self.in_fp32(rows)
        if mean:
            tensor = self._padded(tensor)
            mask = g.op("Mul", self._as_float(self._is_padding), g.floats(_MASKED))
            tensor = g.op("MatMul", g.op("Softmax", g.axes(mask, 1)), tensor)
        return g.op("Reshape", tensor, g.integers([-1, self.width]))

    def settled(self, rows: Rows) -> str:
        if rows.is_wide:
            return self._narrow(rows.tensor)
        if not np.any(rows.offset):
            return rows.tensor
        return self.graph.op("Add", rows.tensor, self._bias_of(rows))

    def flat(self, rows: Rows) -> Rows:
        return self._real(self.settled(rows), self.width)

    def in_fp32(self, rows: Rows) -> str:
        return rows.tensor if rows.is_wide else self._wide(self.settled(rows))

    def source(self) -> Rows:
        return Rows(self._narrow(self.graph.input("source")))

    def table(self, name: str, array: Array) -> str:
        return self.graph.shared_weight(name, narrowed(array, self.dtype, name))

    def steps(self, last: int) -> str:
        return self._own(self._index(self._steps, last))

    def has_neighbours(self) -> tuple[str, str]:
        g = self.graph
        lengths = g.axes(self._as_float(g.input("lengths")), 1)
        has_before = g.op("Less", g.floats(0), self._steps)
        has_after = g.op("Less", g.op("Add", self._steps, g.floats(1)), lengths)

        def column(flags: str) -> str:
            return g.axes(self._own(self._narrow(self._as_float(flags))), self.token_axes)

        return column(has_before), column(has_after)

    def _real(self, padded: str, width: int) -> Rows:
        g = self.graph
        matrix = g.op("Reshape", padded, g.integers([-1, width]))
        return Rows(g.op("Gather", matrix, g.input("places")))

    def _own(self, grid: str) -> str:
        """A value for each slot of the grid -> one for each row that this target computes."""
        return grid

    def _padded(self, tensor: str) -> str:
        """This target's rows -> a padded matrix for each text."""
        return tensor

    def _for_each_query(self, rows: Rows) -> Rows:
        """Keys or values, with a copy for each head of queries that shares them."""
        g, heads, kept = self.graph, self.heads, [0] * self.token_axes
        if heads.of_keys == heads.of_queries:
            return rows
        split = g.op("Reshape", self.settled(rows), g.integers([*kept, -1, heads.size]))
        copies = g.op("Gather", split, g.integers(heads.shared.tolist()), axis=-2)
        return Rows(g.op("Reshape", copies, g.integers([*kept, -1])))

    def _by_text(self, rows: Rows, is_source: bool = False) -> Rows:
        """Queries, keys or values, with a padded matrix for each text."""
        if not is_source:
            return rows._replace(tensor=self._padded(rows.tensor))
        g = self.graph
        return rows._replace(tensor=g.op("Gather", rows.tensor, g.input("source_rows")))

    def _by_head(self, tensor: str, *order: int) -> str:
        g = self.graph
        split = g.op("Reshape", tensor, g.integers([0, 0, self.heads.of_queries, self.heads.size]))
        return g.op("Transpose", split, perm=order)

    def _bias_for(self, query: str, key: str, pattern: Pattern) -> str:
        """All that is added to the scaled products of these queries and keys."""
        if pattern.is_cross:
            return self._source_bias
        if pattern.is_causal:
            return self._causal_bias
        bias = self._attention_bias if pattern.reach is None else self._within(pattern.reach)
        if pattern.relative:
            return self.graph.op("Add", self._relative(query, key, pattern.relative), bias)
        return bias

    @cached_property
    def _source_bias(self) -> str:
        g = self.graph
        mask = g.axes(g.op("Mul", g.input("source_padding"), g.floats(_MASKED)), 1, 2)
        return self._narrow(g.op("Add", mask, g.axes(self._zeros, 1, 3)))

    @cached_property
    def _causal_bias(self) -> str:
        return self._hiding(self.graph.op("Less", self._distances(0), self.graph.floats(0)))

    def _hiding(self, is_hidden: str) -> str:
        g = self.graph
        mask = self._narrow(g.op("Mul", self._as_float(is_hidden), g.floats(_MASKED)))
        return g.op("Min", self._attention_bias, mask)

    def _within(self, reach: int) -> str:
        if reach not in self._near:
            g = self.graph
            is_far = g.op("Less", g.floats(reach), g.op("Abs", self._distances(0)))
            self._near[reach] = self._hiding(is_far)
        return self._near[reach]

    def _relative(self, query: str, key: str, relative: Relative) -> str:
        g = self.graph
        self._buckets = self._buckets or self._bucket_of_each_score(relative.buckets)
        keys = self.table(f"{relative.name}.keys", relative.keys.swapaxes(1, 2) * relative.scale)
        queries = self.table(f"{relative.name}.queries", relative.queries * relative.scale)
        by_query = g.op("MatMul", self._by_head(query, 0, 2, 1, 3), keys)
        by_key = g.op("MatMul", queries, self._by_head(key, 0, 2, 3, 1))
        return g.op(
            "Add",
            g.op("GatherElements", by_query, self._buckets, axis=3),
            g.op("GatherElements", by_key, self._buckets, axis=2),
        )

    def _bucket_of_each_score(self, buckets: Array) -> str:
        """(texts, heads, length, length)."""
        g = self.graph
        reach = len(buckets) // 2
        table = g.constant(np.tile(buckets.astype(np.float32), (self.heads.of_queries, 1)))
        found = g.op("Gather", table, self._index(self._distances(reach), 2 * reach), axis=1)
        return g.op("Cast", g.op("Add", found, g.axes(self._zeros, 1, 2)), to=TensorProto.INT32)

    def _distances(self, shift: int) -> str:
        """Each query's position minus each key's, plus `shift`."""
        g = self.graph
        steps = g.op("Gather", self._steps, g.integers(0))
        return g.op("Sub", g.axes(g.op("Add", steps, g.floats(shift)), 1), steps)

    def _bias_of(self, rows: Rows) -> str:
        """That of the product which made these rows."""
        return self.table(f"{rows.name}.bias", np.asarray(rows.offset))

    def _norm_weights(self, norm: Norm) -> tuple[str, str]:
        assert norm.bias is not None
        scale = self.table(f"{norm.name}.weight", norm.scale)
        return scale, self.table(f"{norm.name}.bias", norm.bias)

    def _norm(self, wide_rows: str, norm: Norm | None) -> Rows:
        """In fp32: the squares of RoBERTa's largest activations would overflow."""
        if norm is None:
            return Rows(wide_rows, is_wide=True)
        if norm.bias is None:
            return Rows(self._narrow(self._rms_norm(wide_rows, norm)))
        weights = map(self._wide, self._norm_weights(norm))
        normed = self.graph.op("LayerNormalization", wide_rows, *weights, epsilon=norm.epsilon)
        return Rows(self._narrow(normed))

    def _rms_norm(self, rows: str, norm: Norm) -> str:
        g = self.graph
        squares = g.op("ReduceMean", g.op("Mul", rows, rows), g.integers([-1]))
        root = g.op("Sqrt", g.op("Add", squares, g.floats(norm.epsilon)))
        scale = g.shared_weight(f"{norm.name}.weight", norm.scale)
        return g.op("Mul", g.op("Div", rows, root), scale)

    def _index(self, floats: str, last: int) -> str:
        g = self.graph
        return g.op("Cast", g.op("Clip", floats, g.floats(0), g.floats(last)), to=TensorProto.INT32)

    def _as_float(self, tensor: str) -> str:
        return self.graph.op("Cast", tensor, to=TensorProto.FLOAT)

    def _wide(self, tensor: str) -> str:
        return self._as_float(tensor) if self.dtype == "fp16" else tensor

    def _narrow(self, tensor: str) -> str:
        is_half = self.dtype == "fp16"
        return self.graph.op("Cast", tensor, to=TensorProto.FLOAT16) if is_half else tensor
