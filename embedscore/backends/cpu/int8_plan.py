"""Finds BERT's kind of layer in an int8 graph, by walking back from its output.

It reads what `export/ops/int8.py` writes. Any node that it does not expect means that there is
no plan, and ONNX Runtime then runs the graph.
"""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from embedscore.backends.onnx_runtime.stored_graph import StoredGraph, Weight
from embedscore.kernels.int8.layout import LINE, PANEL, Shape


class Operand(NamedTuple):
    """How rows are changed before they are rotated and quantised."""

    rows: str
    shift: Weight | None
    balance: Weight | None


class Product(NamedTuple):
    input: Operand
    matrix: Weight
    scales: Weight
    bias: Weight | None


class LayerNorm(NamedTuple):
    scale: Weight
    bias: Weight
    epsilon: float


class SelfAttention(NamedTuple):
    query: Product
    key: Product
    value: Product
    head_size: int
    scale: float
    by_distance: Weight | None


class Layer(NamedTuple):
    attention: SelfAttention
    mix: Product
    mix_norm: LayerNorm
    up: Product
    down: Product
    down_norm: LayerNorm
    output: str


class KernelPlan(NamedTuple):
    shape: Shape
    layers: list[Layer]
    shifts: list[Weight | None]  # that each graph adds to its last layer's rows


class _UnexpectedError(Exception):
    pass


def read_plan(graphs: Sequence[StoredGraph], depths: Sequence[int]) -> KernelPlan | None:
    """The graphs end at these layers, from 0 to the deepest."""
    try:
        readers = list(map(_GraphWalker, graphs))
        ends = [reader.output() for reader in readers]
        layers: list[Layer] = []
        rows, _ = ends[-1]
        for _index in range(depths[-1]):
            layers.insert(0, readers[-1].layer(rows))
            rows = layers[0].attention.query.input.rows
        outputs = [rows, *(layer.output for layer in layers)]
        _require([rows for rows, _ in ends] == [outputs[depth] for depth in depths])
        shapes = set(map(_shape_of, layers))
        _require(len(shapes) == 1)
    except _UnexpectedError:
        return None
    return KernelPlan(shapes.pop(), layers, [shift for _, shift in ends])


def _shape_of(layer: Layer) -> Shape:
    width, inner = layer.up.matrix.shape
    query, key, value, head_size, _, by_distance = layer.attention
    reach = by_distance.shape[-1] // 2 if by_distance else 0
    shape = Shape(width, width // head_size, inner // width, layer.mix_norm.epsilon, reach)
    _require(shape.is_supported and inner % width == 0 and layer.down_norm.epsilon == shape.epsilon)
    _require(all(each.matrix.shape == [width, width] for each in (query, key, value, layer.mix)))
    return shape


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

    def layer(self, output: str) -> Layer:
        down_norm, down, mixed = self._closing(output, PANEL)
        _require(down.input.shift is None and down.input.balance is None)
        up = self._before_gelu(down.input.rows)
        mix_norm, mix, residual = self._closing(mixed, LINE)
        attention = self._attention(mix.input.rows)
        _require(up.input.rows == mixed and attention.query.input.rows == residual)
        return Layer(attention, mix, mix_norm, up, down, down_norm, output)

    def _closing(self, rows: str, block: int) -> tuple[LayerNorm, Product, str]:
        """A norm, of the sum of a product and some earlier rows."""
        summed, scale, bias = self._inputs(rows, "LayerNormalization")
        [epsilon] = self._attribute(rows, "epsilon").f
        summed, shift = self._without("Add", summed)
        product, residual = self._inputs(summed, "Add")
        norm = LayerNorm(self._weight(scale), self._weight(bias), epsilon)
        return norm, self._product(product, shift, block), residual

    def _before_gelu(self, rows: str) -> Product:
        if self._kind(rows) == "BiasGelu":
            product, bias = self._inputs(rows, "BiasGelu")
            return self._product(product, self._weight(bias))
        product = self._through(rows, "Gelu")
        _require(self._attribute(rows, "approximate").s == [b"none"])
        return self._product(*self._without("Add", product))

    def _attention(self, context: str) -> SelfAttention:
        mixed = self._through(context, "Reshape", "Gather", "Reshape")
        shares, values = self._inputs(mixed, "MatMul")
        scores, bias = self._inputs(self._through(shares, "Softmax"), "Add")
        query, key, value = (
            self._product(*self._without("Add", self._through(rows, "Gather", "Reshape")))
            for rows in (*self._inputs(scores, "FusedMatMul"), values)
        )
        _require(query.input == key.input == value.input)
        by_distance = None
        if self._kind(bias) == "Add":
            bias, relative = self._inputs(bias, "Add")
            by_distance = self._weight(self._through(relative, "Gather"))
        self._through(bias, "Unsqueeze", "Where")  # it hides only the padding
        [scale] = self._attribute(scores, "alpha").f
        _, slices = self._inputs(self._through(values, "Gather"), "Reshape")
        _, head_size = struct.unpack("<2q", self._graph.constants[slices])
        return SelfAttention(query, key, value, head_size, scale, by_distance)

    def _product(self, rows: str, bias: Weight | None, block: int = LINE) -> Product:
        codes, matrix, _, scales, _ = self._inputs(rows, "MatMulIntegerToFloat")
        rotated = self._through(codes, "QuantizeLinear", "Reshape")
        blocks, rotation = self._inputs(rotated, "MatMul")
        _require(self._weight(rotation).shape == [block, block])
        shifted, balance = self._without("Mul", self._through(blocks, "Reshape"))
        source, shift = self._without("Add", shifted)
        given = Operand(source, shift, balance)
        return Product(given, self._weight(matrix), self._weight(scales), bias)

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
