"""LayerNorm of one row."""

from operator import add

from embedscore.kernels.codegen.vector_ir import FLOATS, LANES, Code, Memory, Value, Variable
from embedscore.kernels.encoder.layout import DEPTH

_PARTS = range(0, DEPTH, LANES)  # sums that do not wait for each other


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


def _total(parts: list[Variable]) -> Value:
    first, *others = (part.value for part in parts)
    return sum(others, first).across(add)
