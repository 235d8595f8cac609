"""Bounds the requests in progress. A place is taken before the body is read."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class FullError(Exception):
    """There is no place for the request."""


class Gate:
    """Holds a number of requests and of their bytes. For use on one event loop."""

    def __init__(self, places: int, room: int) -> None:
        self._places = places
        self._room = room
        self.inside = 0
        self.waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    @asynccontextmanager
    async def place(self, size: int, *, wait: bool) -> AsyncIterator[None]:
        if not wait and (self.waiting or not self._fits(size)):
            raise FullError
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.waiting.append((size, turn))
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self.inside -= 1
                self._room += size
            self._admit()

    def _fits(self, size: int) -> bool:
        return self.inside < self._places and size <= self._room

    def _admit(self) -> None:
        while self.waiting and (self.waiting[0][1].cancelled() or self._fits(self.waiting[0][0])):
            size, turn = self.waiting.popleft()
            if not turn.cancelled():
                self.inside += 1
                self._room -= size
                turn.set_result(None)
