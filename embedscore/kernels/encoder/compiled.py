"""The kernels for a model's shape and a target. Only the first process writes them."""

import ctypes
from collections.abc import Callable
from functools import cache

from embedscore.kernels.codegen import machine_code
from embedscore.kernels.codegen.disk_cache import cached_code
from embedscore.kernels.encoder.layout import Arguments, Group
from embedscore.kernels.encoder.stages import Shape
from embedscore.kernels.encoder.targets.base import Target
from embedscore.support.forks import COMPILING


@cache
def stages(shape: Shape, target: Target) -> Callable[..., None]:
    def write() -> str:
        from embedscore.kernels.encoder.stage_writer import write_stages

        return write_stages(machine_code.ENTRY, shape, target)

    return _load("stages", [shape, target.title], write, len(Arguments._fields))


@cache
def packing(group: Group, target: Target) -> Callable[..., None]:
    """It takes a matrix with a row for each input, its number of columns, some panels, which are
    zeros, for each PANEL columns the index of theirs, and room for three floats a column.
    """

    def write() -> str:
        from embedscore.kernels.encoder import int8_packing, int16_packing

        if group.bits == 8:
            return int8_packing.write_packing(machine_code.ENTRY, group, target)
        return int16_packing.write_packing(machine_code.ENTRY, group)

    return _load("packing", [group, target.title], write, 5)


def _load(
    title: str, settings: object, write: Callable[[], str], count: int
) -> Callable[..., None]:
    with COMPILING:
        code = cached_code(title, settings, lambda: machine_code.optimised(write()))
        return ctypes.CFUNCTYPE(None, *[ctypes.c_ssize_t] * count)(machine_code.entry_of(code))
