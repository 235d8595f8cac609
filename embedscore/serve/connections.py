"""Closes the connections of clients that do nothing, so that they cannot use up the server's."""

import asyncio
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.auto import AutoHTTPProtocol

KEEP_ALIVE = 75  # seconds between two requests
_FIRST_REQUEST = 10  # seconds of silence before one
_SILENCE = KEEP_ALIVE + 15  # within a later one's head, or with an answer left unread
_TICK = 0.25


@dataclass(eq=False)
class _Peer:
    transport: Any
    since: float = field(default_factory=time.monotonic)  # it connected, or got its last answer
    heard: float = field(default_factory=time.monotonic)
    is_new: bool = True
    open_requests: int = 0
    is_owed_an_answer: bool = False  # its request has come whole


class Connections:
    """For one server. Once `is_stopping`, it closes every connection within `grace` seconds."""

    def __init__(self, is_stopping: Callable[[], bool], grace: float) -> None:
        self._is_stopping = is_stopping
        self._grace = grace
        self._deadline: float | None = None
        self._most = _most_connections()
        self._clients: dict[object, _Peer] = {}  # by address
        self._is_watching = False

    def protocol(self) -> Any:
        """uvicorn's protocol, which tells this of each connection. uvicorn has no such limits."""
        owner = self

        class Watched(AutoHTTPProtocol):  # type: ignore[misc, valid-type]
            def connection_made(self, transport: Any) -> None:
                super().connection_made(transport)
                self.address = (transport.get_extra_info("peername") or (id(self),))[:2]
                self.watched = owner.add(self.address, transport)

            def data_received(self, data: bytes) -> None:
                self.watched.heard = time.monotonic()
                super().data_received(data)

            def connection_lost(self, error: Exception | None) -> None:
                owner.remove(self.address, self.watched)
                super().connection_lost(error)

        return Watched

    def around(self, app: ASGIApp) -> ASGIApp:
        """The app, which tells this of each request."""

        async def watched(scope: Scope, receive: Receive, send: Send) -> None:
            client = self._clients.get(scope.get("client")) or _Peer(None)

            async def listen() -> Any:
                message = await receive()
                client.is_owed_an_answer = not message.get("more_body")
                return message

            client.is_new = False
            client.open_requests += 1
            try:
                await app(scope, listen, send)
            finally:
                client.open_requests -= 1
                client.is_owed_an_answer = False
                client.since = client.heard = time.monotonic()

        return watched

    def add(self, address: object, transport: Any) -> _Peer:
        if not self._is_watching:
            self._is_watching = True
            self._watch()
        if len(self._clients) >= self._most:
            self._close(min(self._clients, key=self._claim))
        self._clients[address] = client = _Peer(transport)
        return client

    def remove(self, address: object, client: _Peer) -> None:
        if self._clients.get(address) is client:
            del self._clients[address]

    def _claim(self, address: object) -> tuple[bool, float]:
        """Weakest is the client that we have waited for longest, or else the last in the queue."""
        client = self._clients[address]
        return client.is_owed_an_answer, -client.since if client.is_owed_an_answer else client.since

    def _watch(self) -> None:
        now = time.monotonic()
        if self._deadline is None and self._is_stopping():
            self._deadline = now + self._grace
        for address, client in list(self._clients.items()):
            timeout = _FIRST_REQUEST if client.is_new else _SILENCE
            is_idle = not client.open_requests and now - client.heard > timeout
            if is_idle or (self._deadline is not None and now > self._deadline):
                self._close(address)
        asyncio.get_running_loop().call_later(_TICK, self._watch)

    def _close(self, address: object) -> None:
        self._clients.pop(address).transport.abort()


def _most_connections() -> int:
    """Below the limit on open files, with room for those that are accepted in one burst."""
    if sys.platform == "win32":
        return 400  # select() takes 512
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return 4096 if files < 0 else max(8, min(4096, files * 3 // 4 - 16))
