"""`embedscore serve`."""

import os
import socket
from argparse import Namespace

from embedscore.cli import scorers
from embedscore.cli.terminal import TERMINAL
from embedscore.client import KEY_VARIABLE
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.rewards.rules import Rules


def run(arguments: Namespace) -> None:
    with needs_extra("serve", "The server"):
        from embedscore.serve.app import Options, build_app
        from embedscore.serve.running import run_app
    metrics = scorers.chosen_metrics(arguments)
    settings = {each: scorers.scorer_settings(arguments, each) for each in metrics}
    for each in metrics:
        each.check_mergeable(settings[each])
    metric = metrics[0]  # OpenRLHF's route has only this one
    only = settings[metric].get(metric.narrowed_by or "")
    only = only if only in metric.field_names else None
    markers = arguments.end_marker or True
    options = Options(
        Rules(
            metric.name,
            arguments.score or only,
            arguments.floor,
            arguments.strip_reasoning,
            markers,
            "prompt" if arguments.prompt_as_question else None,
        ),
        reward_overflow=arguments.overflow or "window",
        max_queue=arguments.max_queue,
        max_body=arguments.max_body_mb * 10**6,
        key=os.environ.get(KEY_VARIABLE, "").strip() or None,
        log=TERMINAL.tell if arguments.log_requests else None,
    )
    with _bind(arguments.host, arguments.port) as listener:  # a taken port fails before the load
        opened = [each.open(**settings[each]) for each in metrics]
        app = build_app(opened[0], options, opened[1:])
        host, port = listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        news = f"Serving {' and '.join(scorer.signature for scorer in opened)} at {url}"
        run_app(app, listener, arguments.grace_seconds, lambda: TERMINAL.tell(news))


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
