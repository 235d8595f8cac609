"""A line for each request. It holds nothing that the client wrote: no text, path or query."""

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

Log = Callable[[str], object]
FACTS = "embedscore.facts"  # in a request's scope: what its route adds to the line


class RequestLog:
    def __init__(self, app: ASGIApp, log: Log) -> None:
        self._app = app
        self._log = log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = time.perf_counter()
        status = 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            line = {
                "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "client": (scope.get("client") or [None])[0],
                "method": scope["method"] if scope["method"] in HTTPMethod.__members__ else None,
                "route": getattr(scope.get("route"), "path", None),
                "status": status,
                **scope.get(FACTS, {}),
                "ms": round(1e3 * (time.perf_counter() - began), 1),
            }
            self._log(json.dumps(line))
