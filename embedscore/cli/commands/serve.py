"""`embedscore serve`."""

import os
import socket
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator, Sequence

from embedscore.cli import flags, scorers
from embedscore.cli.terminal import TERMINAL
from embedscore.client import KEY_VARIABLE
from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.metrics.base.metric import LOWEST
from embedscore.rewards.rules import Rules

_SWITCHES = dict.fromkeys(("1", "true", "yes", "on"), True)
_SWITCHES |= dict.fromkeys(("0", "false", "no", "off"), False)
_WITH_A_NO = ("strip_reasoning", "prompt_as_question")  # switches that are on by default


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Each flag may come from the environment instead, as --max-queue from "
        "EMBEDSCORE_MAX_QUEUE. If EMBEDSCORE_API_KEY is set, requests must bear that key."
    )
    add = parser.add_argument_group("server").add_argument
    add("--host", default="127.0.0.1", help="(default: 127.0.0.1)")
    add("--port", type=int, default=8000, help="0 takes a free one (default: 8000)")
    add(
        "--max-queue", type=flags.positive, default=128, metavar="N", help="requests (default: 128)"
    )
    add("--max-body-mb", type=flags.positive, default=8, metavar="N", help="(default: 8)")
    text = "after SIGTERM, for requests to finish (default: 15)"
    add("--grace-seconds", type=flags.positive, default=15, metavar="N", help=text)
    text = "a line of JSON for each on standard error, with none of its texts"
    add("--log-requests", action="store_true", help=text)
    flags.scorer(parser, several=True)
    add = parser.add_argument_group("the routes for rewards").add_argument
    add("--score", help="one of the metric's fields (default: its main one)")
    text = "the reward of a blank (default: the metric's lowest score, such as -1)"
    add("--floor", type=float, default=LOWEST, help=text)
    text = "for a metric that reads a question (default: yes)"
    add("--prompt-as-question", action=BooleanOptionalAction, help=text)
    flags.trimming(add)


def flags_from_environment(typed: Sequence[str]) -> Iterator[str]:
    """The server's flags that were not typed, and have a variable."""
    parser = ArgumentParser()
    add_arguments(parser)
    files = {option.name for option in flags.file_options()}
    for name, default in vars(parser.parse_args([])).items():
        flag = flags.flag_of(name)
        variable = f"EMBEDSCORE_{name.upper()}"
        value = os.environ.get(variable, "")
        # Kubernetes sets EMBEDSCORE_PORT to tcp://… for a service of that name.
        if not value or value.startswith("tcp://") or flag in (w.split("=")[0] for w in typed):
            continue
        is_on = _SWITCHES.get(value.lower())
        is_switch = default is False or name in _WITH_A_NO
        if is_switch and is_on is None:
            raise EmbedScoreError(f"{variable} is {value!r}. Set it to 1 or 0.")
        if is_on is None or not (is_switch or name in files):
            yield f"{flag}={value}"
        elif is_on:
            yield flag
        elif name in _WITH_A_NO:
            yield flags.flag_of(f"no_{name}")


def run(arguments: Namespace) -> None:
    with needs_extra("serve", "The server"):
        from embedscore.serve.app import Options, build_app
        from embedscore.serve.running import run_app
    metrics = scorers.chosen_metrics(arguments)
    settings = {each: scorers.scorer_settings(arguments, each) for each in metrics}
    for each in metrics:
        each.check_mergeable(settings[each])
    metric = metrics[0]  # the routes for rewards have only this one
    only = settings[metric].get(metric.narrowed_by or "")
    only = only if only in metric.field_names else None
    markers = arguments.end_marker or True
    options = Options(
        Rules(
            metric.name,
            arguments.score or only,
            arguments.floor,
            arguments.strip_reasoning in (None, True),  # where it is required, the scorer looks
            markers,
            arguments.prompt_as_question,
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
