"""Keeps the vectors of recent references from one call to the next."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Generic

import numpy as np

from embedscore.backends.base import Backend, Held, Placed
from embedscore.backends.sentence_head import Pooling
from embedscore.text.packed import Indices, offsets_of, spans

_OVERHEAD = 200  # bytes of Python objects around a key
_KEYS_SHARE = 8  # the keys may take one part in so many of the limit


class VectorCache(Generic[Held]):
    """A ring of rows, where the back end keeps them, of at most `limit` bytes with its keys.

    New rows overwrite the oldest. A text that is used again moves up before its turn comes.
    """

    def __init__(self, backend: Backend[Held], pooling: Pooling | None, limit: int) -> None:
        self._backend = backend
        self._pooling = pooling
        self._ring = backend.allocate(1, pooling)  # it grows by need
        self._key_room = limit // _KEYS_SHARE
        self._capacity = (limit - self._key_room) // self._ring.nbytes
        # Rows are numbered in the order of writing, and lie at their number modulo the capacity.
        self._end = 0
        self._starts: OrderedDict[bytes, int] = OrderedDict()
        self._lock = threading.Lock()

    def fetch(
        self,
        keys: Sequence[bytes],
        wanted: Indices,
        rows: Indices,
        place: Callable[[Indices], Held],
    ) -> None:
        """Copy those of the `wanted` texts that are here, to where `place` says."""
        with self._lock:
            starts = np.array([self._starts.get(keys[i], -1) for i in wanted.tolist()], np.int64)
            found = wanted[starts >= 0]
            if len(found):
                places = spans(starts[starts >= 0], rows[found]) % self._capacity
                self._backend.gather(self._ring, places, place(found))

    def keep(self, keys: Sequence[bytes], texts: Placed[Held], chosen: Sequence[int]) -> None:
        with self._lock:
            middle = max(0, self._end - self._capacity // 2)
            new = np.array([i for i in chosen if self._starts.get(keys[i], -1) < middle], np.int64)
            new = new[texts.lengths[new] <= self._capacity]
            new = new[np.cumsum(texts.lengths[new][::-1])[::-1] <= self._capacity]
            if not len(new):
                return
            starts = self._end + offsets_of(texts.lengths[new])[:-1]
            self._write(texts.rows, spans(texts.starts[new], texts.lengths[new]))
            for index, start in zip(new.tolist(), starts.tolist(), strict=True):
                key = keys[index]
                if self._starts.pop(key, None) is None:
                    self._key_room -= len(key) + _OVERHEAD
                self._starts[key] = start
            self._forget()

    def _write(self, source: Held, rows: Indices) -> None:
        start = self._end
        needed = min(start + len(rows), self._capacity)
        if needed > len(self._ring):  # then it has not yet gone round
            larger = self._backend.allocate(min(2 * needed, self._capacity), self._pooling)
            if start:
                self._backend.gather(self._ring, np.arange(start), larger[:start])
            self._ring = larger
        self._end += len(rows)
        self._forget()  # first, so that a failed write leaves no key on wrong rows
        start %= self._capacity
        before_the_turn, after = np.split(rows, [self._capacity - start])
        self._backend.gather(source, before_the_turn, self._ring[start : start + len(rows)])
        if len(after):
            self._backend.gather(source, after, self._ring[: len(after)])

    def _forget(self) -> None:
        while self._starts:
            key = next(iter(self._starts))
            if self._starts[key] >= self._end - self._capacity and self._key_room >= 0:
                return
            del self._starts[key]
            self._key_room += len(key) + _OVERHEAD
