"""TensorRT, with standard operators only. Norms, softmax and residual sums are in fp32."""

import numpy as np

from embedscore.export.ops.base import Norm, Rows
from embedscore.export.ops.padded import PaddedOps, narrowed


class TensorRtOps(PaddedOps):
    target = "tensorrt"

    def attention(self, query: Rows, key: Rows, value: Rows, *, key_bias_cancels: bool) -> Rows:
        g = self.graph
        size = self.width // self.heads

        def by_head(rows: Rows, *order: int) -> str:
            split = g.op("Reshape", self.settled(rows), g.integers([0, 0, self.heads, size]))
            return g.op("Transpose", split, perm=order)

        scale = g.constant(narrowed(np.array(size**-0.5), self.dtype, "scale"))
        queries = g.op("Mul", by_head(query, 0, 2, 1, 3), scale)
        scores = g.op("MatMul", queries, by_head(key, 0, 2, 3, 1))
        shares = g.op("Softmax", g.op("Add", self._wide(scores), self._wide(self._attention_bias)))
        context = g.op("MatMul", self._narrow(shares), by_head(value, 0, 2, 1, 3))
        context = g.op("Transpose", context, perm=[0, 2, 1, 3])
        return Rows(g.op("Reshape", context, g.integers([0, 0, self.width])))

    def add_and_norm(self, rows: Rows, residual: Rows, norm: Norm) -> Rows:
        sides = (self._wide(self.settled(side)) for side in (rows, residual))
        return self._norm(self.graph.op("Add", *sides), norm)
