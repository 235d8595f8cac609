"""Picks the command, and turns refusals into exit codes."""

import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Sequence

from embedscore.cli.parser import command_module, parse
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError
from embedscore.files.writing.output import discard
from embedscore.support.threads import ending_signals

_REFUSED = 2
_OUR_FAULT = 70  # Python's own code for a crash is 1, which here means that a gate failed


def main(argv: Sequence[str] | None = None) -> int:
    _fill_closed_streams()
    if threading.current_thread() is threading.main_thread():
        # Unwind as for Ctrl-C, so that unfinished files are removed.
        for each in ending_signals():
            signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            arguments = parse(sys.argv[1:] if argv is None else argv)
            return command_module(arguments.command).run(arguments) or 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        discard(sys.stdout)
        return 141
    except EmbedScoreError as error:
        _say("error", error)
    except OSError as error:
        place = f"{str(error.filename)[:200]}: " if error.filename else ""
        _say("error", f"{place}{error.strerror or error}. Check the path and the free space.")
    except MemoryError:
        _say("error", "There is not enough memory. Free some, or use a smaller model or input.")
    except Exception:
        traceback.print_exc()
        return _OUR_FAULT
    return _REFUSED


def _say(kind: str, message: object) -> None:
    TERMINAL.tell(f"embedscore: {kind}: {message}")


def _fill_closed_streams() -> None:
    """Or else the next file that is opened would take a closed stream's number, and its output."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        if number == 2:
            sys.stderr = os.fdopen(number, "w")
    os.close(number)
