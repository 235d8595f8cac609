"""Text -> lines."""

from collections.abc import Iterable, Iterator

from embedscore.errors import EmbedScoreError
from embedscore.files import limits
from embedscore.files.formats.decoding import decode
from embedscore.files.streams import PARQUET, ZIP, name_of, open_bytes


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
    number = 1
    line = ""
    for piece in pieces:
        line += piece
        if len(line) > limits.LINE_CHARACTERS:
            raise EmbedScoreError(
                f"{name_of(file)}, line {number}, is longer than the limit of "
                f"{limits.LINE_CHARACTERS:,} characters. Check that this is the right file."
            )
        if line.endswith("\n"):
            yield line[:-1].removesuffix("\r")
            number += 1
            line = ""
    if line:
        line = line.removesuffix("\r")
        yield from line.split("\r") if number == 1 else [line]
