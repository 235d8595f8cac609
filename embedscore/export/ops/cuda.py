"""CUDA. Tokens stay packed, and each fused operator takes in the bias of the product before it."""

import numpy as np

from embedscore.export.graph_builder import CONTRIB
from embedscore.export.ops.base import FUSED_ACTIVATIONS, Array, Norm, Pattern, Rows
from embedscore.export.ops.padded import PaddedOps


class CudaOps(PaddedOps):
    target = "packed"
    token_axes = 1
    _is_biased = False

    def bias_attention(self, by_distance: Array) -> None:
        super().bias_attention(by_distance)
        self._is_biased = True

    def attention(self, query: Rows, key: Rows, value: Rows, pattern: Pattern) -> Rows:
        """Flash attention takes packed rows, but no bias. Any other kind pads them for a moment."""
        g = self.graph
        key, value = map(self._for_each_query, (key, value))
        if not self._is_biased and pattern._replace(key_bias_cancels=False) == Pattern():
            context = g.op(
                "PackedMultiHeadAttention",
                *self._with_biases(query, key, value),
                g.input("slots"),
                g.input("offsets"),
                domain=CONTRIB,
                num_heads=self.heads.of_queries,
            )
            return Rows(context)
        key, value = (self._by_text(rows, pattern.is_cross) for rows in (key, value))
        tensors = self._with_biases(self._by_text(query), key, value, bool(pattern.relative))
        context = g.op(
            "MultiHeadAttention",
            *tensors,
            "",  # no mask: the attention bias holds it
            self._bias_for(tensors[0], tensors[1], pattern),
            domain=CONTRIB,
            num_heads=self.heads.of_queries,
            scale=pattern.relative.scale if pattern.relative else None,
        )
        return self._real(context, self.heads.of_queries * self.heads.size)

    def first(self, rows: Rows) -> Rows:
        g = self.graph
        starts = g.op("Slice", g.input("offsets"), g.integers([0]), g.integers([-1]))
        return rows._replace(tensor=g.op("Gather", rows.tensor, starts))

    def flat(self, rows: Rows) -> Rows:
        return Rows(self.settled(rows))

    def add_and_norm(self, rows: Rows, residual: Rows, norm: Norm) -> Rows:
        if not _has_bias(rows) or norm.bias is None:
            return super().add_and_norm(rows, residual, norm)
        normed = self.graph.op(
            "SkipLayerNormalization",
            rows.tensor,
            self.settled(residual),
            *self._norm_weights(norm),
            self._bias_of(rows),
            domain=CONTRIB,
            epsilon=norm.epsilon,
        )
        return Rows(normed)

    def activate(self, rows: Rows, activation: str) -> Rows:
        if activation not in FUSED_ACTIVATIONS or not _has_bias(rows):
            return super().activate(rows, activation)
        fused = FUSED_ACTIVATIONS[activation]
        tensor = self.graph.op(fused, rows.tensor, self._bias_of(rows), domain=CONTRIB)
        return Rows(tensor, is_activated=True)

    def _own(self, grid: str) -> str:
        g = self.graph
        return g.op("Gather", g.op("Reshape", grid, g.integers([-1])), g.input("places"))

    def _padded(self, tensor: str) -> str:
        return self.graph.op("Gather", tensor, self.graph.input("rows"))

    def _with_biases(self, query: Rows, key: Rows, value: Rows, settle: bool = False) -> list[str]:
        """The three tensors, and then their biases in one, if they are not in them already."""
        parts = query, key, value
        if settle or not all(map(_has_bias, parts)):
            return [*map(self.settled, parts), ""]
        joined = np.concatenate([part.offset for part in parts])
        return [*(part.tensor for part in parts), self.table(f"{query.name}.joined_bias", joined)]


def _has_bias(rows: Rows) -> bool:
    return np.ndim(rows.offset) > 0
