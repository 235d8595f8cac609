"""Runs the app under uvicorn, until a signal stops it."""

import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from embedscore.serve.connections import KEEP_ALIVE, Connections
from embedscore.support.threads import ending_signals


def run_app(
    app: ASGIApp, listener: socket.socket, grace: int, on_ready: Callable[[], object]
) -> None:
    """After SIGTERM or SIGHUP, requests have `grace` seconds to finish."""
    connections = Connections(lambda: server.should_exit, grace)
    config = uvicorn.Config(
        connections.around(app),
        http=connections.protocol(),
        ws="none",
        proxy_headers=False,  # they would hide which connection a request is on
        log_level="warning",
        access_log=False,  # a URL may hold the key
        timeout_keep_alive=KEEP_ALIVE,
        timeout_graceful_shutdown=grace + 2,
    )
    server: uvicorn.Server = uvicorn.Server(config)
    # uvicorn finishes the accepted requests, and then passes the signal on to this handler.
    for number in ending_signals():
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    listener.listen(config.backlog)
    on_ready()
    server.run([listener])
