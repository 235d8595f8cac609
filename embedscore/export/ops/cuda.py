"""CUDA, with ONNX Runtime's fused operators. Each takes in the bias of the product before it."""

import numpy as np

from embedscore.export.builder import CONTRIB
from embedscore.export.ops.base import Norm, Pattern, Rows
from embedscore.export.ops.padded import PaddedOps

_FUSED_ACTIVATIONS = {"gelu": "BiasGelu", "gelu_tanh": "FastGelu"}


class CudaOps(PaddedOps):
    target = "cuda"

    def attention(self, query: Rows, key: Rows, value: Rows, pattern: Pattern) -> Rows:
        parts = query, self._by_text(key, pattern), self._by_text(value, pattern)
        if pattern.relative or not all(map(_has_bias, parts)):
            tensors = [self.settled(part) for part in parts]
            biases = ""
        else:
            tensors = [part.tensor for part in parts]
            joined = np.concatenate([part.offset for part in parts])
            biases = self.table(f"{query.name}.joined_bias", joined)
        context = self.graph.op(
            "MultiHeadAttention",
            *tensors,
            biases,
            "",  # no mask: the attention bias holds it
            self._bias_for(tensors[0], tensors[1], pattern),
            domain=CONTRIB,
            num_heads=self.heads,
            scale=pattern.relative.scale if pattern.relative else None,
        )
        return Rows(context)

    def add_and_norm(self, rows: Rows, residual: Rows, norm: Norm) -> Rows:
        if not _has_bias(rows):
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
        if activation not in _FUSED_ACTIVATIONS or not _has_bias(rows):
            return super().activate(rows, activation)
        fused = _FUSED_ACTIVATIONS[activation]
        tensor = self.graph.op(fused, rows.tensor, self._bias_of(rows), domain=CONTRIB)
        return Rows(tensor, is_activated=True)


def _has_bias(rows: Rows) -> bool:
    return np.ndim(rows.offset) > 0
