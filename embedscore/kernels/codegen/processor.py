"""The processor that code is compiled for, in LLVM's terms."""

import ctypes
import platform
import sys
from functools import cache

from embedscore.kernels.codegen.llvm import binding

# LLVM does not report these two on every system, so the system is asked.
_ON_LINUX = {"dotprod": (16, 1 << 20), "i8mm": (26, 1 << 13)}  # in AT_HWCAP and AT_HWCAP2
_ON_MACOS = {"dotprod": b"hw.optional.arm.FEAT_DotProd", "i8mm": b"hw.optional.arm.FEAT_I8MM"}


@cache
def described() -> tuple[str, str]:
    """Its name and its features."""
    try:
        flags = binding().get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on some systems
        flags = binding().FeatureMap()
    if platform.machine() in ("aarch64", "arm64"):
        flags.update(_arm_features())
    return binding().get_host_cpu_name(), flags.flatten()


def features() -> set[str]:
    return {name[1:] for name in described()[1].split(",") if name.startswith("+")}


def _arm_features() -> dict[str, bool]:
    library = ctypes.CDLL(None)
    if sys.platform == "darwin":
        return {name: _is_set(library, setting) for name, setting in _ON_MACOS.items()}
    if sys.platform == "linux":
        flags = library.getauxval
        flags.argtypes, flags.restype = [ctypes.c_ulong], ctypes.c_ulong
        return {name: bool(flags(word) & bit) for name, (word, bit) in _ON_LINUX.items()}
    return {}


def _is_set(library: ctypes.CDLL, setting: bytes) -> bool:
    value = ctypes.c_int(0)
    size = ctypes.c_size_t(ctypes.sizeof(value))
    library.sysctlbyname(setting, ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0))
    return bool(value.value)
