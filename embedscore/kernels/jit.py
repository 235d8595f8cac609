"""How every kernel is compiled and called.

Numba takes most of a second to import and to load even a cached function. So only the first
process compiles with it, and keeps the machine code. Later ones load that with LLVM alone.
"""

import ctypes
import os
import re
import threading
from collections.abc import Callable, Iterable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

from embedscore.kernels import stored

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = tuple[np.dtype[Any], int] | None  # an array's type and axes; None for an integer

_ENTRY = "kernel"
_RUNTIME = re.compile("numba_|NRT_|_?Py")
_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child forked during a compilation would wait for ever
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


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
            with _compiling:
                loaded[key] = loaded.get(key) or _load(function, key)
        return loaded[key](*values)

    return cast(Function, call)


def _load(function: Callable[..., Any], kinds: tuple[Kind, ...]) -> Callable[..., int]:
    llvm = llvm_binding()
    name = stored.name_for(function, [str(kinds), llvm.llvm_version_info, *_processor()])
    code = stored.read(name)
    if code is None:
        code = _compile(function, kinds)
        stored.write(name, code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    count = sum(1 + kind[1] if kind else 1 for kind in kinds)
    prototype = ctypes.CFUNCTYPE(ctypes.c_ssize_t, *[ctypes.c_ssize_t] * count)
    address = engine.get_function_address(_ENTRY)
    engine.detach()  # its code must last for as long as any thread may be in it
    return prototype(address)


def _compile(function: Callable[..., Any], kinds: tuple[Kind, ...]) -> bytes:
    """An object file, whose entry takes each array as its address and its sizes."""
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
    compiled = numba.cfunc(numba.intp(*types), **options)(scope["entry"])

    module = llvm_binding().parse_assembly(compiled.inspectllvm_binding())
    module.get_function(compiled.native_name).name = _ENTRY
    module.link_in(llvm_binding().parse_assembly(_stand_ins(module)))
    return bytes(_machine().emit_object(module))


def _stand_ins(module: Any) -> str:
    """For Numba's runtime, which the code would call only to raise or to free what it allocated."""

    def missing(values: Iterable[Any]) -> list[str]:
        return [each.name for each in values if each.is_declaration and _RUNTIME.match(each.name)]

    trap = "{ call void @llvm.trap() unreachable }"
    lines = [f'target triple = "{module.triple}"', "declare void @llvm.trap()"]
    lines += [f"define void @{name}() {trap}" for name in missing(module.functions)]
    lines += [f"@{name} = global i64 0" for name in missing(module.global_variables)]
    return "\n".join(lines)


@cache
def llvm_binding() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm


@cache
def _processor() -> tuple[str, str]:
    """Its name and its features."""
    try:
        features = llvm_binding().get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on some systems
        features = ""
    return llvm_binding().get_host_cpu_name(), features


def _machine() -> Any:
    target = llvm_binding().Target.from_triple(llvm_binding().get_process_triple())
    reloc = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(*_processor(), 3, reloc, "jitdefault", jit=True)
