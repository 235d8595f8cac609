"""Layer norm and RMS norm, of one row or one head."""

import math
from operator import add

from embedscore.kernels.codegen.vector_ir import FLOATS, LANES, Memory, Value, Variable
from embedscore.kernels.encoder.layout import DEPTH
from embedscore.kernels.encoder.stages import NormForm


def normalise(form: NormForm, width: int, row: Memory, weights: Memory, out: Memory) -> None:
    """`weights` has the scales, and then the biases."""
    code = row.pointer.code
    step = math.gcd(width, DEPTH)
    parts = range(0, step, LANES)  # sums that do not wait for each other
    mean = code.constant(FLOATS, 0.0)
    if not form.is_rms:
        sums = [Variable(code.constant(FLOATS, 0.0)) for _ in parts]
        for first in code.range(width, step):
            for part, total in zip(parts, sums, strict=True):
                total.value += row.vector(first + part)
        mean = _total(sums) / width
    squares = [Variable(code.constant(FLOATS, 0.0)) for _ in parts]
    for first in code.range(width, step):
        for part, total in zip(parts, squares, strict=True):
            centred = row.vector(first + part) - mean
            total.value = centred.fma(centred, total.value)
    deviation = code.call("sqrt.v16f32", FLOATS, _total(squares) / width + form.epsilon)
    # An infinite deviation gives NaN, and not a believable row of biases.
    factor = mean.like(1.0) / deviation + deviation * 0.0
    for at in code.range(width, LANES):
        scaled = (row.vector(at) - mean) * factor
        out.put(at, scaled.fma(weights.vector(at), weights.vector(at + width)))


def _total(parts: list[Variable]) -> Value:
    first, *others = (part.value for part in parts)
    return sum(others, first).across(add)
