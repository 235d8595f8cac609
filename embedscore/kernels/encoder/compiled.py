"""The kernels for a model's shape and this processor. Only the first process writes them."""

import ctypes
import platform
import sys
from collections.abc import Callable
from functools import cache

from embedscore.kernels.codegen import machine_code
from embedscore.kernels.codegen.disk_cache import cached_code
from embedscore.kernels.encoder.layout import Arguments, Instructions, Shape
from embedscore.support.forks import COMPILING

_AVX2 = {"avx2", "fma"}
_AVX512 = _AVX2 | {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
_FEATURES = {
    Instructions.AVX2: _AVX2,
    Instructions.AVX_VNNI: _AVX2 | {"avxvnni"},
    Instructions.AVX512: _AVX512,
    Instructions.VNNI: _AVX512 | {"avx512vnni"},
    Instructions.AMX: _AVX512 | {"avx512vnni", "amx-tile", "amx-int8"},
}
# arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA). A forked child keeps the permission.
_ASK_FOR_TILES = 158, 0x1023, 18


@cache
def available() -> list[Instructions]:
    """The fastest comes last."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return []
    found = [each for each, needed in _FEATURES.items() if needed <= machine_code.features()]
    if Instructions.AMX in found and ctypes.CDLL(None).syscall(*map(ctypes.c_long, _ASK_FOR_TILES)):
        found.remove(Instructions.AMX)
    return found


def fastest(bits: int) -> Instructions:
    """AMX has no 16-bit integers."""
    return max(each for each in available() if bits == 8 or each is not Instructions.AMX)


@cache
def layers(shape: Shape, instructions: Instructions) -> Callable[..., None]:
    def write() -> str:
        from embedscore.kernels.encoder.layers import write_layers

        return write_layers(machine_code.ENTRY, shape, instructions)

    return _load("layers", [shape, instructions], write, len(Arguments._fields))


@cache
def packing(shape: Shape) -> Callable[..., None]:
    def write() -> str:
        from embedscore.kernels.encoder import int8_packing, int16_packing

        writer = int8_packing if shape.bits == 8 else int16_packing
        return str(writer.write_packing(machine_code.ENTRY, shape))

    return _load("packing", shape, write, 4)


def _load(
    title: str, settings: object, write: Callable[[], str], count: int
) -> Callable[..., None]:
    with COMPILING:
        code = cached_code(title, settings, lambda: machine_code.optimised(write()))
        return ctypes.CFUNCTYPE(None, *[ctypes.c_ssize_t] * count)(machine_code.entry_of(code))
