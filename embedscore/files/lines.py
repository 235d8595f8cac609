"""The lines of a text file, or of standard input."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from embedscore.errors import EmbedScoreError

STDIN = "-"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's mark, which it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # the second range stands for undecodable bytes


def name_of(file: str) -> str:
    return "standard input" if file == STDIN else file


def read_lines(file: str) -> Iterator[str]:
    """Each line without its ending. Blank lines keep their place.

    Only a line feed ends a line, so U+2028 or a stray carriage return stays inside its text. The
    exception is a file with no line feed at all, whose lines end in carriage returns.
    """
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if file == STDIN else stack.enter_context(Path(file).open("rb"))
            for number, line in enumerate(_split(raw), 1):
                if _NOT_TEXT.search(line):
                    raise _not_text(f"{name_of(file)}, line {number},")
                yield line
    except UnicodeError as error:
        raise _not_text(name_of(file)) from error
    except OSError as error:
        raise EmbedScoreError(
            f"Cannot read {name_of(file)}: {error.strerror}. Give the path of a file."
        ) from error


def _split(raw: IO[bytes]) -> Iterator[str]:
    assert isinstance(raw, io.BufferedReader)
    start = raw.peek(4)
    encoding = next((name for mark, name in _MARKS.items() if start.startswith(mark)), "utf-8-sig")
    text = io.TextIOWrapper(raw, encoding, "surrogateescape", newline="\n")
    try:
        for index, line in enumerate(text):
            if index == 0 and not line.endswith("\n"):
                yield from line.removesuffix("\r").split("\r")
            else:
                yield line.removesuffix("\n").removesuffix("\r")
    finally:
        if not raw.closed:
            text.detach()  # or it would close standard input


def _not_text(place: str) -> EmbedScoreError:
    return EmbedScoreError(
        f"{place} is not UTF-8 text, or holds a NUL character. Save the file as plain UTF-8."
    )
