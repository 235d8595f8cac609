"""State that a forked child must not inherit."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

COMPILING = threading.RLock()  # a thread may take this while it makes a value, but not the reverse
_making = threading.RLock()
_instances: "weakref.WeakSet[PerProcess[Any]]" = weakref.WeakSet()


class PerProcess(Generic[T]):
    """A value made on first use, and made again in a forked child."""

    def __init__(self, make: Callable[..., T]) -> None:
        self._make = make
        self._made: list[T] = []

    def get(self, **if_made_now: object) -> T:
        if not self._made:
            with _making:
                if not self._made:
                    _instances.add(self)
                    self._made.append(self._make(**if_made_now))
        return self._made[0]


def process_lock() -> "PerProcess[threading.RLock]":
    """A lock that no forked child finds held."""
    return PerProcess(threading.RLock)


def per_thread() -> threading.local:
    """Attributes of which each thread has its own."""
    return threading.local()


def _disown_inherited() -> None:
    for instance in _instances:
        # An inherited ONNX Runtime session can crash the child even by being destroyed. A
        # reference that nobody owns keeps it alive through the interpreter's shutdown too.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(instance._made))
        instance._made = []
    _making.release()


if hasattr(os, "register_at_fork"):
    # A fork waits for any half-made value or kernel, whose locks would stay held in the child.
    # It takes the locks in the reverse of this order.
    os.register_at_fork(
        before=COMPILING.acquire,
        after_in_parent=COMPILING.release,
        after_in_child=COMPILING.release,
    )
    os.register_at_fork(
        before=_making.acquire, after_in_parent=_making.release, after_in_child=_disown_inherited
    )
