"""Keeps the vectors of recent references from one call to the next."""

import threading
from collections import OrderedDict
from typing import Any

from numpy.typing import NDArray

_OVERHEAD = 300  # bytes of Python objects around an entry


class Memory:
    """Holds at most `limit` bytes, and forgets what was used longest ago."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._size = 0
        self._entries: OrderedDict[bytes, NDArray[Any]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: bytes) -> NDArray[Any] | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def put(self, key: bytes, vectors: NDArray[Any]) -> None:
        with self._lock:
            if key in self._entries or _cost(key, vectors) > self._limit:
                return
            self._entries[key] = vectors.copy()  # a view would keep its whole batch alive
            self._size += _cost(key, vectors)
            while self._size > self._limit:
                self._size -= _cost(*self._entries.popitem(last=False))


def _cost(key: bytes, vectors: NDArray[Any]) -> int:
    return len(key) + vectors.nbytes + _OVERHEAD
