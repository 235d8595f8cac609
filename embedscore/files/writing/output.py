"""Where results go: a file that appears whole, or standard output."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from embedscore.errors import EmbedScoreError
from embedscore.support.atomic import atomic_text


@contextmanager
def open_output(path: Path | None, stdout: TextIO | None = None) -> Iterator[TextIO]:
    if path:
        with atomic_text(path) as stream:
            yield stream
        return
    stream = stdout or sys.stdout
    if stream is None:
        raise EmbedScoreError("Standard output is closed. Open it, or write to a file with -o.")
    try:
        if isinstance(stream, io.TextIOWrapper):  # users' text goes out, whatever the locale
            stream.reconfigure(encoding="utf-8", errors="replace")
        yield stream
        stream.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        if os.name == "nt" and error.errno == errno.EINVAL:  # how Windows reports a closed pipe
            raise BrokenPipeError from error
        discard(stream)
        raise EmbedScoreError(
            f"Cannot write the results: {error.strerror}. Check the free space."
        ) from error


def is_plain_file(path: Path | None) -> bool:
    """Whether the output is a file, or will be one, and not a pipe or a device."""
    return path is not None and (path.is_file() or not path.exists())


def discard(stream: TextIO) -> None:
    """Stop the interpreter from failing again as it flushes a standard stream at exit."""
    with suppress(OSError, AttributeError):  # it is closed, or is no file
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
