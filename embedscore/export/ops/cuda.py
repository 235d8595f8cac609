"""CUDA, with ONNX Runtime's fused operators. Each takes in the bias of the product before it."""

import numpy as np

from embedscore.export.builder import CONTRIB
from embedscore.export.ops.base import Norm, Rows
from embedscore.export.ops.padded import PaddedOps

_FUSED_ACTIVATIONS = {"gelu": "BiasGelu", "gelu_tanh": "FastGelu"}


class CudaOps(PaddedOps):
    target = "cuda"

    def attention(self, query: Rows, key: Rows, value: Rows, *, key_bias_cancels: bool) -> Rows:
        parts = query, key, value
        biases = np.concatenate([part.offset for part in parts])
        context = self.graph.op(
            "MultiHeadAttention",
            *(part.tensor for part in parts),
            self._weight(f"{query.name}.joined_bias", biases),
            "",  # no mask: the attention bias holds it
            self._attention_bias,
            domain=CONTRIB,
            num_heads=self.heads,
        )
        return Rows(context)

    def add_and_norm(self, rows: Rows, residual: Rows, norm: Norm) -> Rows:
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
        if activation not in _FUSED_ACTIVATIONS:
            return super().activate(rows, activation)
        fused = _FUSED_ACTIVATIONS[activation]
        tensor = self.graph.op(fused, rows.tensor, self._bias_of(rows), domain=CONTRIB)
        return Rows(tensor, is_activated=True)
