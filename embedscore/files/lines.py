"""Bytes -> text, and text -> lines."""

import codecs
import io
import re
import warnings
from collections.abc import Iterable, Iterator

from embedscore.errors import EmbedScoreError
from embedscore.files import limits
from embedscore.files.streams import PARQUET, ZIP, name_of, open_bytes, unreadable

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's mark, which it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_PIECE = 1 << 20
_UNDECODED = re.compile("[\udc80-\udcff]")  # stands for a byte that is not UTF-8
# Western text has few accented letters in a row. Russian, Greek or Japanese has long runs.
_NOT_WESTERN = re.compile("[\udcc0-\udcff]{4}|[\udc81\udc8d\udc8f\udc90\udc9d]")


def read_lines(file: str, encoding: str | None = None) -> Iterator[str]:
    """Each line of a plain text file, without its ending. Blank lines keep their place."""
    with open_bytes(file) as raw:
        if raw.peek(8).startswith((ZIP, PARQUET)):
            raise EmbedScoreError(
                f"{name_of(file)} is a workbook, an archive or a Parquet file, and a text on each "
                "line is needed here. Give a table of pairs by itself, with no -c or -r."
            )
        yield from split_lines(file, decode(file, raw, encoding))


def split_lines(file: str, pieces: Iterable[str]) -> Iterator[str]:
    """Only a line feed ends a line, so U+2028 or a stray carriage return stays inside its text.

    The exception is a file with no line feed at all, whose lines end in carriage returns.
    """
    number, line = 1, ""
    for piece in pieces:
        line += piece
        if len(line) > limits.LINE_CHARACTERS:
            raise EmbedScoreError(
                f"{name_of(file)}, line {number}, is longer than the limit of "
                f"{limits.LINE_CHARACTERS:,} characters. Check that this is the right file."
            )
        if line.endswith("\n"):
            yield line[:-1].removesuffix("\r")
            number, line = number + 1, ""
    if line:
        line = line.removesuffix("\r")
        yield from line.split("\r") if number == 1 else [line]


def decode(file: str, raw: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """The text, in pieces that end at a line feed or are a megabyte long."""
    encoding = _declared(raw.peek(256)[:256], encoding)
    text = io.TextIOWrapper(raw, encoding or "utf-8", "surrogateescape", newline="\n")
    number, is_western = 1, None
    try:
        while piece := text.readline(_PIECE):
            place = f"{name_of(file)}, line {number},"
            if "\0" in piece:
                raise _not_text(place, "holds a NUL character")
            if not piece.isascii():
                is_broken = bool(_UNDECODED.search(piece))
                if is_broken and (encoding or is_western is False or _NOT_WESTERN.search(piece)):
                    raise _not_text(place, f"is not {(encoding or 'utf-8').upper()} text")
                if is_western and not is_broken:
                    raise _not_text(place, "is UTF-8, and an earlier line is not")
                if is_broken:
                    piece = _as_western(piece, place)
                if is_western is None and (is_western := is_broken):
                    warnings.warn(
                        f"{place} is not UTF-8, so the file is read as Windows-1252. If it has "
                        "another encoding, set --encoding.",
                        stacklevel=1,
                    )
            yield piece
            number += piece.endswith("\n")
    except UnicodeError as error:
        raise _not_text(name_of(file), f"is not {encoding} text") from error
    except OSError as error:
        raise unreadable(file, error) from error
    finally:
        if not raw.closed:
            text.detach()  # or it would close standard input


def _declared(start: bytes, given: str | None) -> str | None:
    """The encoding, unless it has to be guessed from the lines."""
    try:
        given = given and io.TextIOWrapper(io.BytesIO(), given).encoding
    except LookupError as error:
        raise EmbedScoreError(
            f"Unknown encoding {given!r}. Give a name such as utf-8, cp1250 or shift_jis."
        ) from error
    marked = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
    if marked or given:
        return marked or given
    for name, high, low in (("le", start[1::2], start[::2]), ("be", start[::2], start[1::2])):
        if 2 * high.count(0) > len(high) > 1 and 8 * low.count(0) < len(
            low
        ):  # mostly Latin letters
            return f"utf-16-{name}"
    return None


def _as_western(piece: str, place: str) -> str:
    if not _UNDECODED.sub("", piece).isascii():
        raise _not_text(place, "mixes UTF-8 with another encoding, or is damaged")
    try:
        return piece.encode("utf-8", "surrogateescape").decode("cp1252")
    except UnicodeError as error:
        raise _not_text(place, "is not UTF-8 text") from error


def _not_text(place: str, problem: str) -> EmbedScoreError:
    return EmbedScoreError(
        f"{place} {problem}. Save the file as UTF-8, or name its encoding with --encoding."
    )
