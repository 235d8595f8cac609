"""A plan's weights, copied into the kernel's layout."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from embedscore.kernels.encoder import compiled
from embedscore.kernels.encoder.layout import LINE, PANEL, Channel, Shape
from embedscore.kernels.encoder.plan import KernelPlan, Layer, Product, SelfAttention, Weight
from embedscore.support.threads import run_all

_ALIGNMENT = 64
_IN_BITS = math.log2(math.e)  # the kernel's softmax takes powers of 2


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    room = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % _ALIGNMENT)


class PackedWeights:
    """For int16, the fp32 matrices are quantised on the way."""

    def __init__(self, plan: KernelPlan, shape: Shape, threads: int) -> None:
        self._shape = shape
        self._pack = compiled.packing(shape)
        count = len(plan.layers)
        self.panels = aligned_zeros((count, shape.panels, shape.panel_bytes), np.int8)
        self.channels = aligned_zeros((count, len(Channel), 2, shape.width), np.float32)
        self.shifts = [_read(shift, 0.0) for shift in plan.shifts]
        if shape.is_disentangled:
            sizes = count, shape.heads, 2, shape.head_size, shape.distances
            self.by_distance = np.empty(sizes, np.float32)
        else:
            table = plan.layers[0].attention.by_distance
            scores = table.read()[0] * _IN_BITS if table else np.zeros((shape.heads, 1), np.float32)
            self.by_distance = np.pad(scores, [(0, 0), (LINE, LINE)], "edge")
        run_all(lambda index: self._copy(index, plan.layers[index]), range(count), threads)

    def _copy(self, index: int, layer: Layer) -> None:
        channels, panels, shape = self.channels[index], self.panels[index], self._shape
        query, key, value, _, scale, *_ = layer.attention
        _spread_by_distance(layer.attention, self.by_distance, index)
        inputs = {
            Channel.INPUT: query,
            Channel.CONTEXT: layer.projection,
            Channel.ATTENDED: layer.up,
        }
        for channel, product in inputs.items():
            channels[channel, 0] = _read(product.shift, 0.0)
            channels[channel, 1] = _read(product.balance, 1.0)
        norms = {Channel.ATTENTION_NORM: layer.attention_norm, Channel.DOWN_NORM: layer.down_norm}
        for channel, norm in norms.items():
            channels[channel] = norm.scale.read(), norm.bias.read()

        boundaries = np.cumsum([3, 1, shape.groups]) * shape.panels_per_width
        heads, projection, up, down = np.split(np.arange(shape.panels), boundaries)
        heads = heads.reshape(shape.heads, 3, -1)
        self._place(query, panels, heads[:, 0].reshape(1, -1), scale * _IN_BITS)
        self._place(key, panels, heads[:, 1].reshape(1, -1))
        self._place(value, panels, heads[:, 2].reshape(1, -1))
        self._place(layer.projection, panels, projection[None])
        self._place(layer.up, panels, up[None])
        self._place(layer.down, panels, down.reshape(-1, shape.groups).T)

    def _place(
        self,
        product: Product,
        panels: NDArray[np.int8],
        places: NDArray[np.int64],
        factor: float = 1.0,
    ) -> None:
        """`places` has the panel for each group of inputs, and each PANEL outputs."""
        width, outputs = self._shape.width, places.shape[1] * PANEL
        groups = product.matrix.read()[: len(places) * width].reshape(-1, width, outputs)
        if product.balance and not product.scales:
            groups /= product.balance.read()[:, None]
        for matrix, its_places in zip(groups, np.ascontiguousarray(places), strict=True):
            self._pack(matrix.ctypes.data, outputs, panels.ctypes.data, its_places.ctypes.data)
        ends = panels.view(np.float32).reshape(len(panels), -1, PANEL)
        scales, biases = ends[:, -1 - self._shape.spans : -1], ends[:, -1]
        if product.scales:
            scales[places] = product.scales.read().reshape(-1, 1, PANEL)
        scales[places] *= factor
        if product.bias:
            biases[places[0]] = factor * product.bias.read().reshape(-1, PANEL)


def _spread_by_distance(attention: SelfAttention, tables: NDArray[np.float32], index: int) -> None:
    """So that neighbouring queries find their distances' vectors side by side."""
    if attention.vectors:
        keys, queries, buckets = (each.read() for each in attention.vectors)
        both = np.stack([keys, queries * (attention.scale * _IN_BITS)], axis=1).swapaxes(2, 3)
        np.take(both, np.pad(buckets, LINE, "edge"), axis=3, out=tables[index], mode="clip")


def _read(weight: Weight | None, default: float) -> NDArray[np.float32]:
    return weight.read() if weight else np.array(default, np.float32)
