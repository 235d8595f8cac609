"""Spells out VNNI's instructions as Intel defines them, so that any processor runs such code."""

from contextlib import contextmanager
from unittest.mock import patch

from llvmlite import ir

from embedscore.kernels.codegen.vector_ir import BYTE, INT, SHORT, Code

# The type of the factors, and how the first is widened.
_DOTS = {"vpdpbusd": (BYTE, "zext"), "vpdpwssd": (SHORT, "sext")}


@contextmanager
def in_plain_arithmetic():
    usual = Code.call

    def call(code, intrinsic, result, *operands):
        name = next((name for name in _DOTS if name in intrinsic), None)
        if name is None:
            return usual(code, intrinsic, result, *operands)
        (kind, widen), (total, left, right) = _DOTS[name], operands
        together = 32 // kind.width
        count = result.count * together
        narrow, wide = ir.VectorType(kind, count), ir.VectorType(INT, count)
        products = code.emit(widen, left.bits_as(narrow), wide)
        products *= code.emit("sext", right.bits_as(narrow), wide)
        return sum((products.shuffled(range(at, count, together)) for at in range(together)), total)

    with patch.object(Code, "call", call):
        yield
