"""The steps that need a whole row: LayerNorm, and quantising."""

from operator import add
from typing import NamedTuple

from llvmlite import ir

from embedscore.kernels.codegen.vector_ir import (
    BYTE,
    FLOAT,
    FLOATS,
    INTS,
    LANES,
    Code,
    Memory,
    Value,
    Variable,
)
from embedscore.kernels.int8.functions import ROUNDING, magnitude, rotated
from embedscore.kernels.int8.layout import BLOCK, DEPTH, ZERO_POINT

_PARTS = range(0, DEPTH, LANES)  # sums that do not wait for each other


class Quantised(NamedTuple):
    values: Memory
    scales: Memory  # what a value of 1 stands for, in each row

    def row(self, width: int, token: Value) -> Memory:
        """Its first values. Those for the next inputs lie a block further on."""
        return self.values + token // BLOCK * (BLOCK * width) + token % BLOCK * DEPTH


def normalise(code: Code, width: int, row: Memory, weights: Memory, epsilon: float) -> None:
    """In place. `weights` has the scales, and then the biases."""
    sums = [Variable(code.constant(FLOATS, 0.0)) for _ in _PARTS]
    for first in code.range(width, DEPTH):
        for part, total in zip(_PARTS, sums, strict=True):
            total.value += row.vector(first + part)
    mean = _total(sums) / width
    squares = [Variable(code.constant(FLOATS, 0.0)) for _ in _PARTS]
    for first in code.range(width, DEPTH):
        for part, total in zip(_PARTS, squares, strict=True):
            centred = row.vector(first + part) - mean
            total.value = centred.fma(centred, total.value)
    deviation = code.call("sqrt.v16f32", FLOATS, _total(squares) / width + epsilon)
    # An infinite deviation gives NaN, and not a believable row of biases.
    factor = mean.like(1.0) / deviation + deviation * 0.0
    for at in code.range(width, LANES):
        scaled = (row.vector(at) - mean) * factor
        row.put(at, scaled.fma(weights.vector(at), weights.vector(at + width)))


def quantise(
    code: Code, width: int, row: Memory, weights: Memory, out: Quantised, token: Value
) -> None:
    """Shift, balance and rotate first. `weights` has the shifts, and then the factors."""
    turned = code.stack(FLOAT, width)
    for at in code.range(width, LANES):
        balanced = (row.vector(at) + weights.vector(at)) * weights.vector(at + width)
        turned.put(at, rotated(balanced))
    quantise_rotated(code, width, turned, LANES, out, token)


def quantise_rotated(
    code: Code, width: int, row: Memory, block: int, out: Quantised, token: Value
) -> None:
    """The rotation of each `block` channels has left them sqrt(block) times too large."""
    largest = Variable(code.constant(FLOATS, 1e-20).bits_as(INTS))
    for first in code.range(width, DEPTH):
        for part in _PARTS:
            largest.value = largest.value.at_least(magnitude(row.vector(first + part)))
    scale = largest.value.across(Value.at_least).bits_as(FLOATS) / 127.0
    out.scales.put(token, (scale * block**-0.5).shuffled([0]))
    factor = scale.like(1.0) / scale
    values = out.row(width, token)
    for first in code.range(width, DEPTH):
        for part in _PARTS:
            rounded = row.vector(first + part).fma(factor, ROUNDING + ZERO_POINT).bits_as(INTS)
            values.put(
                first * BLOCK + part, code.emit("trunc", rounded, ir.VectorType(BYTE, LANES))
            )


def _total(parts: list[Variable]) -> Value:
    first, *others = (part.value for part in parts)
    return sum(others, first).across(add)
