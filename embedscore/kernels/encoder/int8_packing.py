"""Lays a matrix of int8 weights out in panels."""

from llvmlite import ir

from embedscore.kernels.codegen.vector_ir import BYTE, INDEX, INT, Code, Variable
from embedscore.kernels.encoder.layout import DEPTH, PANEL, Group, Tail
from embedscore.kernels.encoder.targets.base import Target


def write_packing(name: str, group: Group, target: Target) -> str:
    code = Code(name, 5)
    matrix, columns, panels, places, _ = code.arguments
    sums, wide = (ir.VectorType(kind, PANEL) for kind in (INT, ir.IntType(8 * target.neighbours)))
    for first in code.range(group.inputs, DEPTH):
        for column in code.range(columns, PANEL):
            place = code.memory(places, INDEX).item(column // PANEL)
            panel = code.memory(panels, BYTE) + place * group.panel_bytes
            tail = (panel + group.inputs * PANEL).of(INT)
            total = Variable(tail.vector(Tail.SUM * PANEL, PANEL))
            for step in code.range(DEPTH, target.neighbours):
                corner = code.memory(matrix, BYTE) + (first + step) * columns + column
                packed = code.constant(wide, 0)
                for row in range(target.neighbours):
                    weights = corner.vector(row * columns, PANEL)
                    total.value += code.emit("sext", weights, sums) * target.zero_point
                    packed += code.emit("zext", weights, wide) << 8 * row
                panel.put((first + step) * PANEL, packed)
            tail.put(Tail.SUM * PANEL, total.value)
    return code.finished()
