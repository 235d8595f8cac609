"""The kernels for a model's shape and this processor. Only the first process writes them."""

import ctypes
import platform
import sys
from collections.abc import Callable
from functools import cache

from embedscore.kernels.codegen import machine_code
from embedscore.kernels.codegen.disk_cache import cached_code
from embedscore.kernels.int8.layout import Arguments, Instructions, Shape
from embedscore.support.forks import COMPILING

_FEATURES = {
    Instructions.AVX2: {"avx2", "fma"},
    Instructions.AVX512: {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    Instructions.VNNI: {"avx512vnni"},
    Instructions.AMX: {"amx-tile", "amx-int8"},
}
# arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA). A forked child keeps the permission.
_ASK_FOR_TILES = 158, 0x1023, 18


@cache
def available() -> list[Instructions]:
    """The fastest comes last."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return []
    found = []
    for instructions, features in _FEATURES.items():
        if not features <= machine_code.features():
            break
        found.append(instructions)
    if Instructions.AMX in found and ctypes.CDLL(None).syscall(*map(ctypes.c_long, _ASK_FOR_TILES)):
        found.remove(Instructions.AMX)
    return found


@cache
def layers(shape: Shape, instructions: Instructions) -> Callable[..., None]:
    def write() -> str:
        from embedscore.kernels.int8.layers import write_layers

        return write_layers(machine_code.ENTRY, shape, instructions)

    return _load("layers", [shape, instructions], write, len(Arguments._fields))


@cache
def packing(shape: Shape) -> Callable[..., None]:
    def write() -> str:
        from embedscore.kernels.int8.packing import write_packing

        return write_packing(machine_code.ENTRY, shape)

    return _load("packing", shape, write, 4)


def _load(
    title: str, settings: object, write: Callable[[], str], count: int
) -> Callable[..., None]:
    with COMPILING:
        code = cached_code(title, settings, lambda: machine_code.optimised(write()))
        return ctypes.CFUNCTYPE(None, *[ctypes.c_ssize_t] * count)(machine_code.entry_of(code))
