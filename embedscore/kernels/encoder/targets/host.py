"""Which targets this processor can run."""

from functools import cache

from embedscore.kernels.codegen import processor
from embedscore.kernels.encoder.targets.arm import ArmDot, ArmMatrix
from embedscore.kernels.encoder.targets.base import Target
from embedscore.kernels.encoder.targets.x86 import Amx, Avx2, Avx512, Avx512Vnni, AvxVnni

# On each machine, the fastest comes last.
TARGETS = (Avx2(), AvxVnni(), Avx512(), Avx512Vnni(), Amx(), ArmDot(), ArmMatrix())


@cache
def available() -> list[Target]:
    found = (each for each in TARGETS if each.needs <= processor.features())
    return [each for each in found if each.is_permitted()]


def fastest(bits: int) -> Target | None:
    return next((each for each in reversed(available()) if bits == 8 or each.has_int16), None)
