"""How every kernel is compiled and called.

Numba takes most of a second to import and to load even a cached function. So only the first
process compiles with it, and keeps the machine code. Later ones load that with LLVM alone.
"""

import ctypes
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any, TypeVar, cast

import numpy as np

from embedscore.kernels.codegen import machine_code
from embedscore.kernels.codegen.disk_cache import cached_code
from embedscore.support.forks import COMPILING

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = tuple[np.dtype[Any], int] | None  # an array's type and axes; None for an integer

_tied_to_numba: list[Any] = []  # compiled functions, whose code lasts as long as they do


def kernel(function: Function) -> Function:
    """Compile on first use, to run on the calling thread without the GIL.

    A kernel takes contiguous arrays and integers, gives an integer or nothing, and neither
    allocates nor raises. It is serial: Numba's own pool aborts under forks and concurrent callers.
    """
    loaded: dict[tuple[Kind, ...], Callable[..., int]] = {}

    @wraps(function)
    def call(*arguments: Any) -> int:
        kinds: list[Kind] = []
        values = []
        for each in arguments:
            if not isinstance(each, np.ndarray):
                kinds.append(None)
                values.append(int(each))
            elif each.flags.c_contiguous:
                kinds.append((each.dtype, each.ndim))
                values += each.ctypes.data, *each.shape
            else:
                raise ValueError(f"{function.__name__} takes only contiguous arrays")
        key = tuple(kinds)
        if key not in loaded:
            with COMPILING:
                loaded[key] = loaded.get(key) or _load(function, key)
        return loaded[key](*values)

    return cast(Function, call)


def _load(function: Callable[..., Any], kinds: tuple[Kind, ...]) -> Callable[..., int]:
    count = sum(1 + kind[1] if kind else 1 for kind in kinds)
    prototype = ctypes.CFUNCTYPE(ctypes.c_ssize_t, *[ctypes.c_ssize_t] * count)
    compile_once = cache(partial(_compile_anyhow, function, kinds))

    def make() -> bytes | None:
        compiled = compile_once()
        return machine_code.object_file(compiled.inspect_llvm(), compiled.native_name)

    code = cached_code(function.__name__, str(kinds), make)
    if code is None:
        _tied_to_numba.append(compile_once())
        return prototype(compile_once().address)
    return prototype(machine_code.entry_of(code))


def _compile_anyhow(function: Callable[..., Any], kinds: tuple[Kind, ...]) -> Any:
    """NUMBA_DISABLE_JIT is meant for the user's own functions."""
    from numba.core import config

    config.reload_config()
    was_disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
    try:
        return _compile(function, kinds)
    finally:
        config.DISABLE_JIT = was_disabled


def _compile(function: Callable[..., Any], kinds: tuple[Kind, ...]) -> Any:
    """A C function that takes each array as its address and its sizes."""
    import numba

    types: list[Any] = []
    arguments = []
    for kind in kinds:
        first = len(types)
        if kind is None:
            types.append(numba.intp)
            arguments.append(f"x{first}")
            continue
        dtype, axes = kind
        types += [numba.types.CPointer(numba.from_dtype(dtype)), *[numba.intp] * axes]
        sizes = "".join(f"x{index}, " for index in range(first + 1, len(types)))
        arguments.append(f"carray(x{first}, ({sizes}))")
    # Sums may be reordered so that they vectorise, but NaN keeps its meaning.
    options = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    scope = {"inner": numba.njit(**options)(function), "carray": numba.carray}
    call = f"inner({', '.join(arguments)})"
    result = f"{call}; return 0" if function.__annotations__["return"] is None else f"return {call}"
    exec(f"def entry({', '.join(f'x{index}' for index in range(len(types)))}): {result}", scope)
    return numba.cfunc(numba.intp(*types), **options)(scope["entry"])
