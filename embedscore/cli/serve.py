"""`embedscore serve`."""

import os
import signal
import socket
import sys
from argparse import Namespace

from embedscore.cli import common
from embedscore.client import KEY_VARIABLE
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.metrics.merge import FIXED_IDF
from embedscore.rewards.rules import Rules


def run(arguments: Namespace) -> None:
    with needs_extra("serve", "The server"):
        import uvicorn

        from embedscore.serve.app import Options, build_app
    if arguments.idf is True and not arguments.idf_corpus:
        raise EmbedScoreError(FIXED_IDF)
    shaping = arguments.score, arguments.floor, arguments.strip_reasoning
    options = Options(
        Rules(arguments.metric, *shaping, arguments.end_marker or True),
        arguments.overflow or "window",
        arguments.max_queue,
        arguments.max_body_mb * 10**6,
        os.environ.get(KEY_VARIABLE, "").strip() or None,
    )
    with _bind(arguments.host, arguments.port) as listener:  # a taken port fails before the load
        scorer = common.open_scorer(arguments, None)
        app = build_app(scorer, options)
        # The access log stays off: a URL may hold the key.
        config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_keep_alive=75)
        server = uvicorn.Server(config)
        # uvicorn finishes the accepted requests, and then passes the signal on to this handler.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        listener.listen(config.backlog)
        host, port = listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        print(f"Serving {scorer.signature} at {url}", file=sys.stderr, flush=True)
        server.run([listener])


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name != "nt")
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise EmbedScoreError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
    return listener
