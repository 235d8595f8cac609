"""Layers of the kind that BERT has, from a batch's rows to the same rows, in place."""

import math
from collections.abc import Iterator

from embedscore.kernels.codegen.vector_ir import BYTE, FLOAT, INDEX, LANES, Code, Memory, Value
from embedscore.kernels.encoder.attention import HeadWriter
from embedscore.kernels.encoder.functions import gelu
from embedscore.kernels.encoder.int8 import Int8Products
from embedscore.kernels.encoder.int16 import Int16Products
from embedscore.kernels.encoder.layer_norm import normalise
from embedscore.kernels.encoder.layout import PANEL, Arguments, Channel, Instructions, Shape
from embedscore.kernels.encoder.products import Finish, Products, Quantised
from embedscore.kernels.encoder.tasks import Tasks

_ROWS_A_TASK = 8
_PANELS_A_TASK = 4


def write_layers(name: str, shape: Shape, instructions: Instructions) -> str:
    code = Code(name, len(Arguments._fields))
    given = Arguments(*code.arguments)
    counters, running = code.memory(given.counters, INDEX), code.memory(given.running, INDEX)
    tasks = Tasks(code, counters, running, given.most_running)
    kind = Int8Products if shape.bits == 8 else Int16Products
    products = kind(code, shape, instructions, given.tokens)
    products.begin()
    for step in code.range(given.sublayers):
        sublayer = given.first_sublayer + step
        layer = _LayerWriter(given, tasks, products, sublayer // 2)
        with code.when(sublayer % 2 < 1):
            layer.attend()
        with code.when(code.index(0) < sublayer % 2):
            layer.feed_forward()
    products.end()
    return code.finished()


class _LayerWriter:
    def __init__(
        self, given: Arguments[Value], tasks: Tasks, products: Products, index: Value
    ) -> None:
        self._given = given
        self._index = index
        self._tasks = tasks
        self._products = products
        self._code = code = products.code
        self._shape = shape = products.shape
        self._panels = code.memory(given.panels, BYTE) + index * shape.panels * shape.panel_bytes
        self._channels = code.memory(given.channels, FLOAT) + index * 2 * len(Channel) * shape.width
        self._hidden = code.memory(given.hidden, FLOAT)
        self._inner = code.memory(given.inner, FLOAT)

    def attend(self) -> None:
        """It leaves each token's context in the inner rows."""
        for token in self._each_token():
            self._quantise(self._hidden, token, Channel.INPUT)
        for head in self._tasks.stage(self._shape.heads):
            self._attend(head)

    def feed_forward(self) -> None:
        """From the heads' projection to the layer's last norm."""
        shape, code = self._shape, self._code
        for token in self._each_token():
            self._quantise(self._inner, token, Channel.CONTEXT)
        for panel in self._each_panel():
            self._multiply(
                0, panel + 3 * shape.panels_per_width, _added, self._hidden + panel * PANEL
            )
        for token in self._each_token():
            self._normalise(token, Channel.ATTENTION_NORM)
            self._quantise(self._hidden, token, Channel.ATTENDED)

        # A group of inner rows is quantised while the cache still holds it, with its own scales.
        for group in code.range(shape.groups):
            for panel in self._each_panel():
                first = (group + 4) * shape.panels_per_width
                self._multiply(0, first + panel, self._activated, self._inner + panel * PANEL)
            for token in self._each_token():
                row = self._inner + token * shape.stride
                self._products.quantise_inner(row, self._slot(group + 1), token)
        for panel in self._each_panel():
            first = panel * shape.groups + (4 + shape.groups) * shape.panels_per_width
            for group in code.range(shape.groups):
                self._multiply(group + 1, first + group, _added, self._hidden + panel * PANEL)
        for token in self._each_token():
            self._normalise(token, Channel.DOWN_NORM)

    def _attend(self, head: Value) -> None:
        code, shape, given = self._code, self._shape, self._given
        rows = code.memory(given.scratch, FLOAT)
        count = 3 * shape.head_size // PANEL
        for panel in code.range(count):
            self._multiply(0, head * count + panel, _kept, rows + panel * PANEL, shape.head_stride)
        offsets = code.memory(given.offsets, INDEX)
        table = head
        if shape.is_disentangled:
            table = (self._index * shape.heads + head) * (2 * shape.head_size)
        by_distance = code.memory(given.by_distance, FLOAT) + table * shape.distances
        scores = rows + given.rows * shape.head_stride
        accumulators = 16 if self._products.instructions.lanes == LANES else 4
        for text in code.range(given.texts):
            start = offsets.item(text)
            text_rows = rows + start * shape.head_stride
            writer = HeadWriter(
                code,
                shape,
                accumulators,
                text_rows,
                offsets.item(text + 1) - start,
                by_distance,
                scores,
            )
            writer.attend(
                self._inner + start * shape.stride + head * shape.head_size, given.queries
            )

    def _activated(self, results: list[Value], _: Memory) -> list[Value]:
        return self._products.prepared(list(map(gelu, results)))

    def _multiply(
        self, slot: Value | int, panel: Value, finish: Finish, out: Memory, stride: int = 0
    ) -> None:
        weights = self._panels + panel * self._shape.panel_bytes
        self._products.multiply(
            self._slot(slot), weights, finish, out, stride or self._shape.stride
        )

    def _normalise(self, token: Value, channel: Channel) -> None:
        shape = self._shape
        weights = self._channels + 2 * channel * shape.width
        row = self._hidden + token * shape.stride
        normalise(self._code, shape.width, row, weights, shape.epsilon)

    def _quantise(self, rows: Memory, token: Value, channel: Channel) -> None:
        shape = self._shape
        weights = self._channels + 2 * channel * shape.width
        row = rows + token * shape.stride
        self._products.quantise(row, weights, self._slot(0), token)

    def _slot(self, index: Value | int) -> Quantised:
        first = self._given.rows * index
        values = self._code.memory(self._given.values, BYTE) + first * self._shape.row_bytes
        scales = self._code.memory(self._given.scales, FLOAT) + first * self._shape.spans
        return Quantised(values, scales)

    def _each_token(self) -> Iterator[Value]:
        tokens = self._given.tokens
        for task in self._tasks.stage((tokens + _ROWS_A_TASK - 1) // _ROWS_A_TASK):
            first = task * _ROWS_A_TASK
            for step in self._code.range((tokens - first).at_most(_ROWS_A_TASK)):
                yield first + step

    def _each_panel(self) -> Iterator[Value]:
        together = math.gcd(self._shape.panels_per_width, _PANELS_A_TASK)
        for task in self._tasks.stage(self._shape.panels_per_width // together):
            for step in self._code.range(together):
                yield task * together + step


def _kept(results: list[Value], _: Memory) -> list[Value]:
    return results


def _added(results: list[Value], place: Memory) -> list[Value]:
    return [place.vector(index * LANES) + result for index, result in enumerate(results)]
