"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from embedscore.errors import EmbedScoreError
from embedscore.files import limits
from embedscore.files.columns.roles import Entry, Role
from embedscore.files.formats.header import HEADER_ROWS, as_fields, distinct, find_header, no_header
from embedscore.files.streams import name_of

Rows = Iterator[tuple[int, list[str]]]  # each with its first line
_SWALLOWED_ROW = re.compile(r"(?s)(?=.*\n).*\S\t")  # code has tabs too, but only to indent
_DELIMITERS = ",\t;|"
_FIX = (
    "Put quotation marks around each text that holds the delimiter or a line break, and double "
    "those inside it. If all the file's quotation marks are text, add --literal-quotes."
)


def read_delimited(
    file: str, lines: Iterator[str], roles: Sequence[Role], literal_quotes: bool
) -> Iterator[Entry]:
    """The delimiter is the one under which a line names the columns that are needed.

    That is certain, where a sniffer's statistics are misled by a title or by commas in prose.
    """
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    top = list(islice(lines, HEADER_ROWS))
    tries = {delimiter: [_cells(line, delimiter) for line in top] for delimiter in _DELIMITERS}
    found = [
        (index, -len(rows[index]), order)
        for order, rows in enumerate(tries.values())
        if (index := find_header(rows, roles)) is not None
    ]
    if not found:
        yield from no_header(name_of(file), chain(*zip(*tries.values(), strict=True)), roles)
        return
    start, _, order = min(found)
    delimiter = _DELIMITERS[order]
    reader = csv.reader(
        (f"{line}\n" for line in chain(top[start:], lines)),
        delimiter=delimiter,
        strict=True,
        skipinitialspace=f"{delimiter} " in top[start],
        quoting=csv.QUOTE_NONE if literal_quotes else csv.QUOTE_MINIMAL,
    )
    rows = _numbered(file, reader, start)
    yield from _entries(
        file, rows if '"' in top[start] else _unjoined(file, rows, delimiter), roles
    )


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return []


def _numbered(file: str, reader: Any, before: int) -> Rows:
    number = before + 1
    try:
        for cells in reader:
            yield number, cells
            number = before + reader.line_num + 1
    except csv.Error as error:
        raise EmbedScoreError(
            f"The row that starts in {name_of(file)}, line {number}, cannot be read "
            f"({str(error).partition(' - ')[0]}). {_FIX}"
        ) from error


def _unjoined(file: str, rows: Rows, delimiter: str) -> Rows:
    """In a TSV file with no quoting, a sentence that opens a quotation swallows the next rows."""
    for number, cells in rows:
        if delimiter == "\t" and any(map(_SWALLOWED_ROW.match, cells)):
            raise EmbedScoreError(
                f"In {name_of(file)}, a quotation mark in line {number} may be text, or may join "
                "that line to the next. If it is text, add --literal-quotes. If not, put quotation "
                "marks around the header's names too."
            )
        yield number, cells


def _entries(file: str, rows: Rows, roles: Sequence[Role]) -> Iterator[Entry]:
    _, header = next(rows)
    names = distinct(header)
    width = max(index for index, name in enumerate(names, 1) if name)
    needed = max(names.index(role.matches(names)[0]) for role in roles) + 1
    first_read = min(names.index(name) for role in roles for name in role.matches(names))
    for number, cells in rows:
        if not any(map(str.strip, cells)) or [cells[0].lstrip("\ufeff"), *cells[1:]] == header:
            continue  # an empty row, or the header of a file that was appended
        fits = len(cells) >= needed and not any(map(str.strip, cells[width:]))
        # A row that ends before any of its texts, such as a total, is no fault of the file.
        if not fits and any(map(str.strip, cells[first_read:])):
            raise EmbedScoreError(
                f"{name_of(file)}, line {number}, has {len(cells)} cells, and the header has "
                f"{width}. Remove any notes among the rows. {_FIX}"
            )
        yield Entry("line", number, as_fields(names[:width], cells), is_grid=True)
