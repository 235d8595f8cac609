"""Picks the command, and turns refusals into exit codes."""

import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from importlib import import_module

from embedscore.cli.arguments import build_parser
from embedscore.errors import EmbedScoreError
from embedscore.files.output import discard_stdout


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
