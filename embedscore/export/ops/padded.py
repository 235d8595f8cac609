"""What the two GPU targets share: padded rows, in fp16 or fp32, and one copy of the weights.

Neither asks for a tensor's shape, since ONNX Runtime would run such nodes on the CPU.
"""

import numpy as np
from onnx import TensorProto

from embedscore.errors import EmbedScoreError
from embedscore.export.ops.base import Array, Embeddings, Linear, Norm, Ops, Rows

_MASKED = -3e4  # added to the scores of padding; the sum is still finite in fp16


def narrowed(array: Array, dtype: str, name: str) -> Array:
    if dtype == "fp16" and np.abs(array).max(initial=0) > np.finfo(np.float16).max:
        raise EmbedScoreError(f"The weight {name} is too large for fp16. Set dtype to 'fp32'.")
    return array.astype(np.float16 if dtype == "fp16" else np.float32, copy=False)


class PaddedOps(Ops):
    _steps: str  # each token's place in its text
    _attention_bias: str

    def embed(self, tables: Embeddings, norm: Norm) -> Rows:
        g = self.graph
        # Counting is done in floats, for which both providers have every operator.
        ids = self._as_float(g.input("input_ids"))
        across = g.integers(1)
        zeros = g.op("Mul", ids, g.floats(0.0))
        self._steps = steps = g.op("CumSum", g.op("Add", zeros, g.floats(1.0)), across, exclusive=1)
        is_padding = g.op("Not", g.op("Less", steps, g.axes(self._as_float(g.input("lengths")), 1)))
        mask = self._narrow(g.op("Mul", self._as_float(is_padding), g.floats(_MASKED)))
        # As an attention bias, the mask gets CUDA's memory-efficient kernel on every card. Plain
        # lengths would get cuDNN's on some, which plans anew for each shape.
        self._attention_bias = g.op("Add", g.axes(mask, 1, 2), g.axes(self._narrow(zeros), 1, 3))
        if tables.padding_id is not None:
            pad = g.floats(tables.padding_id)
            counts = self._as_float(g.op("Not", g.op("Equal", ids, pad)))
            steps = g.op("Add", g.op("Mul", g.op("CumSum", counts, across), counts), pad)
        found = g.op("Gather", self._weight("words", tables.words), g.input("input_ids"))
        positions = g.shared_weight("positions", tables.positions)
        placed = g.op("Gather", positions, self._index(steps, len(tables.positions) - 1))
        if tables.token_types is not None:
            types = g.shared_weight("token_types", tables.token_types)
            placed = g.op("Add", placed, g.op("Gather", types, g.input("token_types")))
        return self._norm(g.op("Add", self._wide(found), placed), norm)

    def bias_attention(self, by_distance: Array) -> None:
        g = self.graph
        reach = by_distance.shape[1] // 2
        steps = g.op("Gather", self._steps, g.integers(0))
        distances = g.op("Sub", g.axes(g.op("Add", steps, g.floats(reach)), 1), steps)
        table = self._weight("relative_bias", by_distance[None])
        found = g.op("Gather", table, self._index(distances, 2 * reach), axis=2)
        self._attention_bias = g.op("Add", self._attention_bias, found)

    def linears(self, rows: Rows, *linears: Linear) -> list[Rows]:
        tensor = self.settled(rows)
        results = []
        for linear in linears:
            matrix = self._weight(f"{linear.name}.weight", linear.matrix)
            results.append(Rows(self.graph.op("MatMul", tensor, matrix), linear.bias, linear.name))
        return results

    def settled(self, rows: Rows) -> str:
        if np.ndim(rows.offset) == 0:
            return rows.tensor
        return self.graph.op("Add", rows.tensor, self._bias_of(rows))

    def output(self, rows: Rows) -> str:
        g = self.graph
        flat = g.op("Reshape", self.settled(rows), g.integers([-1, self.width]))
        return self._wide(g.op("Gather", flat, g.input("places")))

    def _bias_of(self, rows: Rows) -> str:
        """That of the product which made these rows."""
        return self._weight(f"{rows.name}.bias", np.asarray(rows.offset))

    def _norm_weights(self, norm: Norm) -> tuple[str, str]:
        scale = self._weight(f"{norm.name}.weight", norm.scale)
        return scale, self._weight(f"{norm.name}.bias", norm.bias)

    def _norm(self, wide_rows: str, norm: Norm) -> Rows:
        """In fp32: the squares of RoBERTa's largest activations would overflow."""
        weights = map(self._wide, self._norm_weights(norm))
        normed = self.graph.op("LayerNormalization", wide_rows, *weights, epsilon=norm.epsilon)
        return Rows(self._narrow(normed))

    def _weight(self, name: str, array: Array) -> str:
        return self.graph.shared_weight(name, narrowed(array, self.dtype, name))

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
