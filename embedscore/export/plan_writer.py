"""Notes the part that each weight plays, as a CPU's graphs are written."""

import numpy as np

from embedscore.export.ops.base import Array, PostNormLayer, Relative, Rows
from embedscore.export.ops.cpu import CpuOps
from embedscore.kernels.encoder.plan import (
    DistanceVectors,
    KernelPlan,
    Layer,
    LayerNorm,
    Product,
    SelfAttention,
    Weight,
)


class PlanWriter:
    """The kernel holds the same numbers as the graph: rows without their offsets."""

    def __init__(self, ops: CpuOps) -> None:
        self._ops = ops
        self._graph = ops.graph
        self._depth = -1
        self.plan = KernelPlan(0, [], [])

    def add(self, output: Rows) -> None:
        """The embeddings' rows, and then each layer's. Call it while their weight file is open."""
        self._depth += 1
        steps = self._ops.layers.get(output.tensor)
        if steps and steps.activation == "gelu":
            self.plan.layers.append(self._layer(steps, output))
        else:  # the graph must compute this far
            self.plan = KernelPlan(self._depth, [], [])
        self.plan.shifts.append(self._vector(output.offset))

    def _layer(self, steps: PostNormLayer, output: Rows) -> Layer:
        size = self._ops.width // self._ops.heads
        relative = steps.pattern.relative
        attention = SelfAttention(
            self._product(steps.query, steps.query.offset),
            self._product(steps.key, 0.0 if steps.pattern.key_bias_cancels else steps.key.offset),
            self._product(steps.value, 0.0),  # its offset is in the next product's bias
            size,
            scale=float(np.float32(relative.scale if relative else size**-0.5)),
            by_distance=self._graph.stored.get(self._ops.by_distance),
            vectors=self._vectors(relative) if relative else None,
        )
        return Layer(
            attention,
            self._product(steps.mix, steps.mix.offset + steps.hidden.offset),
            self._norm(steps.mixed),
            self._product(steps.up, steps.up.offset),
            self._product(steps.down, steps.down.offset + steps.mixed.offset),
            self._norm(output),
        )

    def _product(self, rows: Rows, bias: Array | float) -> Product:
        names, stored = self._ops.products[rows.tensor], self._graph.stored
        return Product(
            stored[names.matrix],
            self._vector(names.bias + bias),
            stored.get(names.scales),
            self._vector(names.shift),
            stored.get(names.balance),
        )

    def _norm(self, rows: Rows) -> LayerNorm:
        scale, bias, epsilon = self._ops.norms[rows.tensor]
        return LayerNorm(
            self._graph.stored[scale], self._graph.stored[bias], float(np.float32(epsilon))
        )

    def _vectors(self, relative: Relative) -> DistanceVectors:
        graph = self._graph
        keys = graph.shared_weight(f"{relative.name}.keys", relative.keys)
        queries = graph.shared_weight(f"{relative.name}.queries", relative.queries)
        buckets = self._graph.beside(_without_flat_ends(relative.buckets))
        return DistanceVectors(graph.stored[keys], graph.stored[queries], buckets)

    def _vector(self, values: Array | float) -> Weight | None:
        vector = np.asarray(values, np.float32)
        return self._graph.beside(vector) if vector.any() else None


def _without_flat_ends(buckets: Array) -> Array:
    """The kernel gives a longer distance the bucket at the table's end."""
    middle = len(buckets) // 2
    changes = np.flatnonzero(np.diff(buckets))
    reach = max(middle - changes[0], changes[-1] + 1 - middle)
    return buckets[middle - reach : middle + reach + 1]
