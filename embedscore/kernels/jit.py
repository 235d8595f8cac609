"""How every kernel is compiled."""

import os
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child forked during a compilation would wait for ever
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def kernel(function: Function) -> Function:
    """Compile on first use, to run on the calling thread without the GIL.

    Numba's own thread pool aborts under forks and concurrent callers, so kernels stay serial.
    Give a kernel the same types on every call, as only the first compilation is guarded.
    """
    compiled: Callable[..., Any] | None = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            with _compiling:
                compiled = compiled or _compile(function, arguments)
        return compiled(*arguments)

    return cast(Function, call)


def _compile(function: Function, arguments: tuple[Any, ...]) -> Function:
    import numba

    def attempt(cache: bool) -> Function:
        # Sums may be reordered so that they vectorise, but NaN keeps its meaning.
        fastmath = {"reassoc", "contract"}
        compiled = numba.njit(nogil=True, fastmath=fastmath, error_model="numpy", cache=cache)(
            function
        )
        compiled.compile(tuple(map(numba.typeof, arguments)))
        return cast(Function, compiled)

    try:
        return attempt(cache=True)
    except Exception:  # nowhere to write, a full disk or a damaged entry only costs a compilation
        return attempt(cache=False)
