"""Picks the command, and turns refusals into exit codes."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import TextIO

from embedscore.cli.arguments import build_parser
from embedscore.errors import EmbedScoreError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if threading.current_thread() is threading.main_thread():
        # Unwind as for Ctrl-C, so that unfinished files are removed.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"embedscore: warning: {message}", file=sys.stderr
            )
            command = import_module(f"embedscore.cli.{arguments.command.replace('-', '_')}")
            code = command.run(arguments) or 0
            sys.stdout.flush()
    except EmbedScoreError as error:
        print(f"embedscore: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        discard_stdout(sys.stdout)
        return 141
    return code


def discard_stdout(stdout: TextIO) -> None:
    """Stop the interpreter from failing again as it flushes standard output at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
