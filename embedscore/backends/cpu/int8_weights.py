"""A plan's weights, copied into the kernel's layout."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from embedscore.backends.cpu.int8_plan import KernelPlan, Layer, Product
from embedscore.backends.onnx_runtime.stored_graph import Weight
from embedscore.kernels.int8 import compiled
from embedscore.kernels.int8.layout import LINE, PANEL, Channel, Tail
from embedscore.support.threads import run_all
from embedscore.text.packed import Indices

_ALIGNMENT = 64
_IN_BITS = math.log2(math.e)  # the kernel's softmax takes powers of 2


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    room = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % _ALIGNMENT)


class Int8Weights:
    def __init__(self, plan: KernelPlan, threads: int) -> None:
        self._shape = shape = plan.shape
        self._pack = compiled.packing(shape)
        count = len(plan.layers)
        self.panels = aligned_zeros((count, shape.panels, shape.panel_bytes), np.int8)
        self.channels = aligned_zeros((count, len(Channel), 2, shape.width), np.float32)
        self.shifts = [_read(shift, 0.0) for shift in plan.shifts]
        table = plan.layers[0].attention.by_distance
        scores = table.read()[0] * _IN_BITS if table else np.zeros((shape.heads, 1), np.float32)
        self.by_distance = np.pad(scores, [(0, 0), (LINE, LINE)], "edge")
        run_all(lambda index: self._copy(index, plan.layers[index]), range(count), threads)

    def _copy(self, index: int, layer: Layer) -> None:
        channels, panels, shape = self.channels[index], self.panels[index], self._shape
        query, key, value, _, scale, _ = layer.attention
        inputs = {Channel.INPUT: query, Channel.CONTEXT: layer.mix, Channel.MIXED: layer.up}
        for channel, product in inputs.items():
            channels[channel, 0] = _read(product.input.shift, 0.0)
            channels[channel, 1] = _read(product.input.balance, 1.0)
        norms = {Channel.MIX_NORM: layer.mix_norm, Channel.DOWN_NORM: layer.down_norm}
        for channel, norm in norms.items():
            channels[channel] = norm.scale.read(), norm.bias.read()

        squares = np.cumsum([3, 1, shape.groups]) * shape.square
        heads, mix, up, down = np.split(np.arange(shape.panels), squares)
        heads = heads.reshape(shape.heads, 3, -1)
        self._place(query, panels, heads[:, 0].reshape(1, -1), scale * _IN_BITS)
        self._place(key, panels, heads[:, 1].reshape(1, -1))
        self._place(value, panels, heads[:, 2].reshape(1, -1))
        self._place(layer.mix, panels, mix[None])
        self._place(layer.up, panels, up[None])
        self._place(layer.down, panels, down.reshape(-1, shape.groups).T)

    def _place(
        self, product: Product, panels: NDArray[np.int8], places: Indices, factor: float = 1.0
    ) -> None:
        """`places` has the panel for each group of inputs, and each PANEL outputs."""
        width, outputs = self._shape.width, places.shape[1] * PANEL
        groups = product.matrix.read().reshape(len(places), width, outputs)
        for matrix, its_places in zip(groups, np.ascontiguousarray(places), strict=True):
            self._pack(matrix.ctypes.data, outputs, panels.ctypes.data, its_places.ctypes.data)
        tails = panels.view(np.float32).reshape(len(panels), -1, PANEL)[:, -len(Tail) :]
        tails[places, Tail.SCALE] = factor * product.scales.read().reshape(-1, PANEL)
        if product.bias:
            tails[places[0], Tail.BIAS] = factor * product.bias.read().reshape(-1, PANEL)


def _read(weight: Weight | None, default: float) -> NDArray[np.float32]:
    return weight.read() if weight else np.array(default, np.float32)
