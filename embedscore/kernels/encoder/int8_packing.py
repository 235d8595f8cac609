"""Lays a matrix of int8 weights out in panels."""

from llvmlite import ir

from embedscore.kernels.codegen.vector_ir import BYTE, INDEX, INT, Code, Variable
from embedscore.kernels.encoder.layout import DEPTH, PANEL, ZERO_POINT, Shape, Tail


def write_packing(name: str, shape: Shape) -> str:
    """It takes a matrix with a row for each of `width` inputs, its number of columns, a layer's
    panels, which are zeros, and for each PANEL columns the index of theirs.
    """
    code = Code(name, 4)
    matrix, columns, panels, places = code.arguments
    wide = ir.VectorType(INT, PANEL)
    for first in code.range(shape.width, DEPTH):
        for column in code.range(columns, PANEL):
            place = code.memory(places, INDEX).item(column // PANEL)
            panel = code.memory(panels, BYTE) + place * shape.panel_bytes
            tail = (panel + shape.width * PANEL).of(INT)
            total = Variable(tail.vector(Tail.SUM * PANEL, PANEL))
            for four in code.range(DEPTH, 4):
                corner = code.memory(matrix, BYTE) + (first + four) * columns + column
                packed = code.constant(wide, 0)
                for row in range(4):
                    weights = code.emit("sext", corner.vector(row * columns, PANEL), wide)
                    total.value += weights * ZERO_POINT
                    packed += (weights & 0xFF) << 8 * row
                panel.put((first + four) * PANEL, packed)
            tail.put(Tail.SUM * PANEL, total.value)
    return code.finished()
