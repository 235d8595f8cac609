"""A CPU's matrix products and word table, in int8. docs/dtypes.md has the method and its errors."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from embedscore.export.graph_builder import CONTRIB, Builder
from embedscore.export.ops.base import Array, Embeddings, Heads, Linear, Rows
from embedscore.export.ops.cpu import CpuOps, StoredProduct, bias_after

# How many neighbouring channels are rotated together. The feed-forward layer's inner rows have
# the largest outliers, and no LayerNorm before them to absorb a centre.
_BLOCK = 16
_INNER_BLOCK = 32


class Channels(NamedTuple):
    """What calibration saw in each channel of a product's input."""

    median: Array
    spread: Array  # root mean square about the median


class Int8Ops(CpuOps):
    def __init__(
        self, graph: Builder, width: int, heads: Heads, calibration: Mapping[str, Channels]
    ) -> None:
        super().__init__(graph, "int8", width, heads)
        self._calibration = calibration

    def _look_up(self, tables: Embeddings, ids: str) -> str:
        """The table is most of a small model, so it is quantised too, a scale for each word."""
        g, words = self.graph, tables.words
        if tables.is_pre_norm:
            halves = g.op("Gather", g.weight("words", words.astype(np.float16)), ids)
            return g.op("Cast", halves, to=TensorProto.FLOAT)
        table, scales = _to_bytes(words, np.abs(words).max(axis=1))
        values = g.op("Gather", g.weight("words", table), ids)
        found = g.op("Cast", values, to=TensorProto.FLOAT)
        return g.op("Mul", found, g.op("Gather", g.weight("words.scales", scales[:, None]), ids))

    def _centre(self, name: str) -> Array | float:
        return self._calibration[name].median if name in self._calibration else 0.0

    def linears(self, rows: Rows, *linears: Linear) -> list[Rows]:
        g = self.graph
        size = len(linears[0].matrix)
        centre = 0.0 if rows.is_activated else self._centre(rows.name)
        shift = rows.offset - centre
        tensor = self.settled(Rows(rows.tensor, shift))
        divisors = np.ones(size, np.float32)
        balance = ""
        if rows.name in self._calibration:
            divisors = divisors_for(
                self._calibration[rows.name].spread, [e.matrix for e in linears]
            )
            balance = g.weight("balance", 1 / divisors)
            tensor = g.op("Mul", tensor, balance)
        block = math.gcd(size, _INNER_BLOCK if rows.is_activated else _BLOCK)
        rotation = hadamard(block)
        blocks = g.op("Reshape", tensor, g.integers([-1, block]))
        rotated = g.op("MatMul", blocks, g.weight("rotation", rotation))
        values, row_scales, zero_point = _quantise_rows(
            g, g.op("Reshape", rotated, g.integers([-1, size]))
        )

        results = []
        for linear in linears:
            balanced = linear.matrix.T * divisors
            by_output = (balanced.reshape(-1, block) @ rotation).reshape(-1, size)
            weights, scales = quantise_weights(by_output)
            matrix = g.weight(linear.name, weights.T)
            of_outputs = g.weight(f"{linear.name}.scales", scales)
            # This operator's own bias input gives wrong values beside a scale for each row.
            inputs = values, matrix, row_scales, of_outputs, zero_point
            product = g.op("MatMulIntegerToFloat", *inputs, domain=CONTRIB)
            how = StoredProduct(matrix, rows.name, 0.0, of_outputs, shift, balance)
            result = Rows(product, bias_after(linear, centre), linear.name)
            results.append(self._noted(result, how, rows))
        return results


def quantise_weights(by_output: Array) -> tuple[Array, Array]:
    """Signed bytes, and a scale for each output.

    Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits, and saturates
    silently. Activations reach 255, so each such pair of weights must sum to at most 128. Then
    every processor computes the same integers.
    """
    paired = by_output.shape[1] // 2 * 2
    sums = by_output[:, 0:paired:2] + by_output[:, 1:paired:2]
    largest = np.maximum(np.abs(by_output).max(axis=1), np.abs(sums).max(axis=1, initial=0))
    return _to_bytes(by_output, largest)  # a pair sums to 127 at most, and rounding may add 1


def _to_bytes(rows: Array, largest: Array) -> tuple[Array, Array]:
    """Signed bytes, and for each row the scale that takes its `largest` to 127."""
    scales = (np.where(largest > 0, largest, 1) / 127).astype(np.float32)
    return np.rint(rows / scales[:, None]).astype(np.int8), scales


def hadamard(size: int) -> Array:
    """A rotation that spreads one large value evenly over a block. `size` is a power of 2."""
    matrix: Array = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.kron(matrix, [[1, 1], [1, -1]]) / math.sqrt(2)
    return matrix.astype(np.float32)


def divisors_for(spread: Array, matrices: Sequence[Array]) -> Array:
    """Divisors that give each input channel the same size as the weights that it meets."""
    weights = np.sqrt(np.mean([np.square(matrix).mean(axis=1) for matrix in matrices], 0))
    # Floors, so that a channel that was quiet in calibration, or is unused, is not blown up.
    spread = np.maximum(spread, max(np.median(spread), 1e-12))
    weights = np.maximum(weights, max(np.median(weights) / 16, 1e-12))
    return np.asarray(np.sqrt(spread / weights), np.float32)


def _quantise_rows(g: Builder, rows: str) -> tuple[str, str, str]:
    """Unsigned bytes about 128, with a scale for each token, so that no text affects another."""
    across = g.integers([1])
    zero_point = g.constant(np.array(128, np.uint8))
    highest = g.op("ReduceMax", rows, across)
    lowest = g.op("ReduceMin", rows, across)
    largest = g.op("Max", highest, g.op("Neg", lowest), g.floats(1e-20))
    row_scales = g.op("Mul", largest, g.floats(1 / 127))
    flat = g.op("Reshape", row_scales, g.integers([-1]))
    zero_points = g.op("Expand", zero_point, g.op("Shape", flat))
    return g.op("QuantizeLinear", rows, flat, zero_points, axis=0), row_scales, zero_point
