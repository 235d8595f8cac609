"""The kernel's plan for an int8 bundle from before 0.6.0, which stores none.

It is found by walking back from the graph's output. Any node that is not expected means that
there is no plan, and ONNX Runtime then runs the graph.
"""

import struct
from typing import Any, NamedTuple

from embedscore.backends.onnx_runtime.stored_graph import StoredGraph
from embedscore.kernels.encoder.layout import LINE, PANEL
from embedscore.models.bundle import Bundle
from embedscore.models.kernel_plan import (
    KernelPlan,
    Layer,
    LayerNorm,
    Product,
    SelfAttention,
    Weight,
)


class _Applied(NamedTuple):
    product: Product
    rows: str  # that it multiplies


class _UnexpectedError(Exception):
    pass


def recover_plan(bundle: Bundle, depths: set[int]) -> KernelPlan | None:
    """Only the graphs that end at these layers are read, so only their shifts are known."""
    files = {depth: bundle.graph(depth).file for depth in {0, *depths}}
    with bundle.reading(list(files.values())):
        walkers = {
            depth: _GraphWalker(StoredGraph(bundle.folder / f)) for depth, f in files.items()
        }
    deepest = max(files)
    layers: list[Layer] = []
    try:
        ends = {depth: walker.output() for depth, walker in walkers.items()}
        outputs = [ends[deepest][0]]
        for _ in range(deepest):
            layer, rows = walkers[deepest].layer(outputs[0])
            layers.insert(0, layer)
            outputs.insert(0, rows)
        _require(all(rows == outputs[depth] for depth, (rows, _) in ends.items()))
    except _UnexpectedError:
        return None
    return KernelPlan(0, layers, [ends.get(depth, ("", None))[1] for depth in range(deepest + 1)])


def _require(condition: object) -> None:
    if not condition:
        raise _UnexpectedError


class _GraphWalker:
    def __init__(self, graph: StoredGraph) -> None:
        self._weights = graph.weights
        self._graph = graph
        self._nodes = {node.output[0]: node for node in graph.nodes}

    def output(self) -> tuple[str, Weight | None]:
        return self._without("Add", self._through("vectors", "Identity"))

    def layer(self, output: str) -> tuple[Layer, str]:
        """The one that makes these rows, and the rows that it takes."""
        down_norm, down, mixed = self._closing(output, PANEL)
        _require(down.product.shift is None and down.product.balance is None)
        up = self._before_gelu(down.rows)
        mix_norm, mix, residual = self._closing(mixed, LINE)
        attention, attending = self._attention(mix.rows)
        _require(up.rows == mixed and attending == residual)
        return Layer(
            attention, mix.product, mix_norm, up.product, down.product, down_norm
        ), residual

    def _closing(self, rows: str, block: int) -> tuple[LayerNorm, _Applied, str]:
        """A norm, of the sum of a product and some earlier rows."""
        summed, scale, bias = self._inputs(rows, "LayerNormalization")
        [epsilon] = self._attribute(rows, "epsilon").f
        summed, shift = self._without("Add", summed)
        product, residual = self._inputs(summed, "Add")
        norm = LayerNorm(self._weight(scale), self._weight(bias), epsilon)
        return norm, self._product(product, shift, block), residual

    def _before_gelu(self, rows: str) -> _Applied:
        if self._kind(rows) == "BiasGelu":
            product, bias = self._inputs(rows, "BiasGelu")
            return self._product(product, self._weight(bias))
        product = self._through(rows, "Gelu")
        _require(self._attribute(rows, "approximate").s == [b"none"])
        return self._product(*self._without("Add", product))

    def _attention(self, context: str) -> tuple[SelfAttention, str]:
        mixed = self._through(context, "Reshape", "Gather", "Reshape")
        shares, values = self._inputs(mixed, "MatMul")
        scores, bias = self._inputs(self._through(shares, "Softmax"), "Add")
        query, key, value = (
            self._product(*self._without("Add", self._through(rows, "Gather", "Reshape")))
            for rows in (*self._inputs(scores, "FusedMatMul"), values)
        )
        _require(query.rows == key.rows == value.rows)
        by_distance = None
        if self._kind(bias) == "Add":
            bias, relative = self._inputs(bias, "Add")
            by_distance = self._weight(self._through(relative, "Gather"))
        self._through(bias, "Unsqueeze", "Where")  # it hides only the padding
        [scale] = self._attribute(scores, "alpha").f
        _, slices = self._inputs(self._through(values, "Gather"), "Reshape")
        _, head_size = struct.unpack("<2q", self._graph.constants[slices])
        products = query.product, key.product, value.product
        return SelfAttention(*products, head_size, scale, by_distance), query.rows

    def _product(self, rows: str, bias: Weight | None, block: int = LINE) -> _Applied:
        codes, matrix, _, scales, _ = self._inputs(rows, "MatMulIntegerToFloat")
        rotated = self._through(codes, "QuantizeLinear", "Reshape")
        blocks, rotation = self._inputs(rotated, "MatMul")
        _require(self._weight(rotation).shape == [block, block])
        shifted, balance = self._without("Mul", self._through(blocks, "Reshape"))
        source, shift = self._without("Add", shifted)
        product = Product(self._weight(matrix), bias, self._weight(scales), shift, balance)
        return _Applied(product, source)

    def _without(self, kind: str, rows: str) -> tuple[str, Weight | None]:
        """The rows before they met a weight in this way, if they did, and that weight."""
        if self._kind(rows) == kind:
            before, other = self._inputs(rows, kind)
            if other in self._weights:
                return before, self._weights[other]
        return rows, None

    def _through(self, rows: str, *kinds: str) -> str:
        for kind in kinds:
            rows = self._inputs(rows, kind)[0]
        return rows

    def _kind(self, rows: str) -> str | None:
        return self._nodes[rows].op_type[0] if rows in self._nodes else None

    def _inputs(self, rows: str, kind: str) -> list[str]:
        _require(self._kind(rows) == kind)
        return list(self._nodes[rows].input)

    def _attribute(self, rows: str, name: str) -> Any:
        found = [each for each in self._nodes[rows].attribute if each.name == [name]]
        _require(found)
        return found[0]

    def _weight(self, name: str) -> Weight:
        _require(name in self._weights)
        return self._weights[name]
