"""How every kernel is compiled."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock as _compiling

Function = TypeVar("Function", bound=Callable[..., Any])

if hasattr(os, "register_at_fork"):  # a child forked during a compilation would wait for ever
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, except that a full disk or a damaged entry only costs a compilation."""

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def kernel(function: Function) -> Function:
    """Compile on first use, to run on the calling thread without the GIL.

    Numba's own thread pool aborts under forks and concurrent callers, so kernels stay serial.
    Sums may be reordered so that they vectorise, but NaN keeps its meaning.
    """
    compiled = numba.njit(nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")(
        function
    )
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        compiled._cache = _OptionalCache(function)
    return cast(Function, compiled)
