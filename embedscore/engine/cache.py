"""Keeps the vectors of recent references from one call to the next."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
_OVERHEAD = 300  # bytes of Python objects around an entry


class Cache(Generic[T]):
    """Holds at most `limit` bytes, and forgets what was used longest ago.

    `detach` gives the copy to keep, and its size.
    """

    def __init__(self, limit: int, detach: Callable[[T], tuple[T, int]]) -> None:
        self._limit = limit
        self._detach = detach
        self._size = 0
        self._entries: OrderedDict[bytes, tuple[T, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: bytes) -> T | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: bytes, vectors: T) -> None:
        with self._lock:
            if not self._limit or key in self._entries:
                return
            kept, size = self._detach(vectors)
            cost = len(key) + size + _OVERHEAD
            if cost > self._limit:
                return
            self._entries[key] = kept, cost
            self._size += cost
            while self._size > self._limit:
                _, (_, freed) = self._entries.popitem(last=False)
                self._size -= freed
