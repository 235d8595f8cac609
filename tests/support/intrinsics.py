"""Spells out VNNI's instructions as Intel defines them, so that any processor runs such code."""

from contextlib import contextmanager
from unittest.mock import patch

from llvmlite import ir

from embedscore.kernels.codegen.vector_ir import BYTE, INT, SHORT, Code

# The type of the factors, and how the first is widened.
_DOTS = {"vpdpbusd": (BYTE, "lshr"), "vpdpwssd": (SHORT, "ashr")}


def _part(code, packed, at, kind, shift):
    """The number that starts at this bit of each lane."""
    lanes = packed.bits_as(ir.VectorType(INT, packed.type.count * packed.type.element.width // 32))
    raised = code.emit("shl", lanes, lanes.like(32 - kind.width - at))
    return code.emit(shift, raised, lanes.like(32 - kind.width))


@contextmanager
def in_plain_arithmetic():
    usual = Code.call

    def call(code, intrinsic, result, *operands):
        name = next((name for name in _DOTS if name in intrinsic), None)
        if name is None:
            return usual(code, intrinsic, result, *operands)
        (kind, shift), (total, left, right) = _DOTS[name], operands
        parts = (
            _part(code, left, at, kind, shift) * _part(code, right, at, kind, "ashr")
            for at in range(0, 32, kind.width)
        )
        return sum(parts, total)

    with patch.object(Code, "call", call):
        yield
