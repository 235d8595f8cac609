"""TensorRT, with standard operators only. Norms, softmax and residual sums are in fp32."""

import numpy as np

from embedscore.export.ops.base import Pattern, Rows
from embedscore.export.ops.padded import PaddedOps, narrowed


class TensorRtOps(PaddedOps):
    target = "tensorrt"

    def attention(self, query: Rows, key: Rows, value: Rows, pattern: Pattern) -> Rows:
        g = self.graph
        key, value = map(self._for_each_query, (key, value))
        queries = self.settled(query)
        keys, values = (self.settled(self._by_text(r, pattern.is_cross)) for r in (key, value))
        factor = pattern.relative.scale if pattern.relative else self.heads.size**-0.5
        scale = g.constant(narrowed(np.array(factor), self.dtype, "scale"))
        scaled = g.op("Mul", self._by_head(queries, 0, 2, 1, 3), scale)
        scores = g.op("MatMul", scaled, self._by_head(keys, 0, 2, 3, 1))
        bias = self._bias_for(queries, keys, pattern)
        shares = g.op("Softmax", g.op("Add", self._wide(scores), self._wide(bias)))
        context = g.op("MatMul", self._narrow(shares), self._by_head(values, 0, 2, 1, 3))
        context = g.op("Transpose", context, perm=[0, 2, 1, 3])
        return Rows(g.op("Reshape", context, g.integers([0, 0, -1])))
