"""Writes down the steps that a CPU's graph was made of, for our kernel to take the same ones."""

import numpy as np

from embedscore.export.ops.base import Array, Pattern, Relative, Rotary, Rows
from embedscore.export.ops.cpu import CpuOps, Join, StoredNorm, StoredProduct
from embedscore.kernels.encoder.fusion import NoKernelError
from embedscore.kernels.encoder.plan import KernelPlan
from embedscore.kernels.encoder.steps import (
    Activation,
    Attention,
    DistanceVectors,
    Gate,
    Layer,
    Norm,
    Product,
    Rotation,
    Step,
    Sum,
    Weight,
)


class PlanWriter:
    def __init__(self, ops: CpuOps) -> None:
        self._ops = ops
        self._last: Rows | None = None
        self._depth = -1
        self.plan = KernelPlan(0, [], [])

    def add(self, output: Rows) -> None:
        """The embeddings' rows, and then each layer's. Call it while their weight file is open."""
        self._depth += 1
        if self._last:
            try:
                self.plan.layers.append(_LayerTracer(self._ops, self._last, output).steps)
            except NoKernelError:  # the graph must compute this far
                self.plan = KernelPlan(self._depth, [], [])
        self.plan.shifts.append(_vector(self._ops, _lacking(self._ops, output)))
        self._last = output


class _LayerTracer:
    """Follows a layer's output back to its input."""

    def __init__(self, ops: CpuOps, given: Rows, output: Rows) -> None:
        self._ops = ops
        self._stored = ops.graph.stored
        self._values = {given.tensor: 0}
        self.steps: Layer = []
        self._value(output)

    def _value(self, rows: Rows, added: Array | float = 0.0) -> int:
        """A product takes `added` into its bias."""
        if rows.tensor not in self._values:
            self.steps.append(self._step(rows, added))
            self._values[rows.tensor] = len(self.steps)
        return self._values[rows.tensor]

    def _whole(self, rows: Rows, added: Array | float = 0.0) -> int:
        """With its offset, and `added`. Only a product can take them in."""
        constant = _lacking(self._ops, rows) + added
        is_product = isinstance(self._ops.made_by(rows), StoredProduct)
        if np.any(constant) and (rows.tensor in self._values or not is_product):
            raise NoKernelError("a constant has no product to take it in")
        return self._value(rows, constant)

    def _step(self, rows: Rows, added: Array | float) -> Step:
        ops, stored = self._ops, self._stored
        how = ops.made_by(rows)
        if how is None:
            raise NoKernelError("the kernel lacks a step")
        first, *others = ops.origins[rows.tensor].operands
        match how:
            case StoredProduct():
                return self._product(how, first, added)
            case StoredNorm():
                epsilon = float(np.float32(how.epsilon))
                return Norm(self._whole(first), stored[how.scale], stored.get(how.bias), epsilon)
            case Rotary():
                tables = (stored[name] for name in ops.rotation_tables(how))
                return Rotation(self._whole(first), *tables)
            case Pattern():
                return self._attention(how, first, *others)
            case Join.GATE:
                return Gate(self._whole(first), self._whole(others[0]))
            case Join.SUM:
                residual = others[0]
                return Sum(self._whole(first, _lacking(ops, residual)), self._value(residual))
            case str():
                return Activation(self._whole(first), how)

    def _product(self, names: StoredProduct, rows: Rows, added: Array | float) -> Product:
        """Its stored weights expect rows that lack their offset."""
        ops, stored = self._ops, self._stored
        if np.any(rows.offset - _lacking(ops, rows)):
            raise NoKernelError("a product reads a sum")
        return Product(
            self._value(rows),
            stored[names.matrix],
            _vector(ops, names.bias + added),
            stored.get(names.scales),
            _vector(ops, names.shift),
            stored.get(names.balance),
        )

    def _attention(self, pattern: Pattern, query: Rows, key: Rows, value: Rows) -> Attention:
        if pattern.is_cross:
            raise NoKernelError("the kernel runs no decoder")
        size, relative = self._ops.heads.size, pattern.relative
        return Attention(
            self._whole(query),
            self._value(key) if pattern.key_bias_cancels else self._whole(key),
            self._value(value),  # its offset is in the next product's bias
            size,
            scale=float(np.float32(relative.scale if relative else size**-0.5)),
            by_distance=self._stored.get(self._ops.by_distance),
            vectors=self._vectors(relative) if relative else None,
            window=pattern.reach,
            is_causal=pattern.is_causal,
        )

    def _vectors(self, relative: Relative) -> DistanceVectors:
        graph = self._ops.graph
        keys = graph.shared_weight(f"{relative.name}.keys", relative.keys)
        queries = graph.shared_weight(f"{relative.name}.queries", relative.queries)
        buckets = graph.beside(_without_flat_ends(relative.buckets))
        return DistanceVectors(graph.stored[keys], graph.stored[queries], buckets)


def _lacking(ops: CpuOps, rows: Rows) -> Array | float:
    """The kernel holds rows without their offset, as the graph does, but a sum whole."""
    return 0.0 if ops.made_by(rows) is Join.SUM else rows.offset


def _vector(ops: CpuOps, values: Array | float) -> Weight | None:
    vector = np.asarray(values, np.float32)
    return ops.graph.beside(vector) if vector.any() else None


def _without_flat_ends(buckets: Array) -> Array:
    """The kernel gives a longer distance the bucket at the table's end."""
    middle = len(buckets) // 2
    changes = np.flatnonzero(np.diff(buckets))
    reach = max(middle - changes[0], changes[-1] + 1 - middle)
    return buckets[middle - reach : middle + reach + 1]
