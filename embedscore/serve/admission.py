"""Bounds the requests in progress. A large one takes its place before its body is read."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class QueueFullError(Exception):
    """There is no place for the request."""


class AdmissionQueue:
    """Holds a number of requests and of their bytes. For use on one event loop."""

    def __init__(self, places: int, room: int) -> None:
        self._places = places
        self._room = room
        self.inside = 0
        self.waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    @asynccontextmanager
    async def place(self, size: int, timeout: float | None) -> AsyncIterator[None]:
        """Wait for a place for `timeout` seconds, or with None for as long as it takes."""
        if timeout == 0 and (self.waiting or not self._fits(size)):
            raise QueueFullError
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.waiting.append((size, turn))
        self._admit()
        try:
            if not turn.done():
                await asyncio.wait([turn], timeout=timeout)
            if not turn.done():
                raise QueueFullError
            yield
        finally:
            if turn.done():
                self.inside -= 1
                self._room += size
            else:
                self.waiting.remove((size, turn))
            self._admit()

    def _fits(self, size: int) -> bool:
        return self.inside < self._places and size <= self._room

    def _admit(self) -> None:
        while self.waiting and self._fits(self.waiting[0][0]):
            size, turn = self.waiting.popleft()
            self.inside += 1
            self._room -= size
            turn.set_result(None)
