"""CSV and TSV."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from embedscore.errors import EmbedScoreError
from embedscore.files import limits
from embedscore.files.columns import (
    HEADER_ROWS,
    Entry,
    Role,
    as_fields,
    distinct,
    find_header,
    no_header,
)
from embedscore.files.streams import name_of, scratch_file, writing_scratch

_DELIMITERS = ",\t;|"
_QUOTED = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')


def read_delimited(file: str, lines: Iterator[str], roles: Sequence[Role]) -> Iterator[Entry]:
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
    header = top[start]
    lines = chain(top[start:], lines)
    if delimiter != "\t" or '"' in header:
        yield from _entries(file, _parse(file, lines, delimiter, start, header), roles)
        return
    with scratch_file(1 << 22) as copy:
        with writing_scratch():
            for line in lines:
                copy.write(f"{line}\n".encode())

        def again() -> Iterator[str]:
            copy.seek(0)
            return (line[:-1].decode() for line in copy)

        if _quotes_are_text(again(), header.count("\t") + 1):
            rows: Iterable[tuple[int, list[str]]]
            rows = enumerate((line.split("\t") for line in again()), start + 1)
        else:
            rows = _parse(file, again(), delimiter, start, header)
        yield from _entries(file, iter(rows), roles)


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return []


def _quotes_are_text(lines: Iterable[str], width: int) -> bool:
    """Whether a TSV file was written with no quoting, as most text tools write it.

    Then each line is a whole row, and some quotation mark stands where no writer would put one.
    """
    stray = False
    for line in filter(str.strip, lines):
        cells = line.split("\t")
        if len(cells) != width:
            return False
        for cell in (cell for cell in cells if '"' in cell and cell != '""'):
            has_reason = any(mark in cell[1:-1] for mark in '",;\r')
            stray = stray or not (_QUOTED.fullmatch(cell) and has_reason)
    return stray


def _parse(
    file: str, lines: Iterable[str], delimiter: str, before: int, header: str
) -> Iterator[tuple[int, list[str]]]:
    ended = (f"{line}\n" for line in lines)
    spaced = f"{delimiter} " in header
    reader = csv.reader(ended, delimiter=delimiter, strict=True, skipinitialspace=spaced)
    number = before + 1
    try:
        for cells in reader:
            yield number, cells
            number = before + reader.line_num + 1
    except csv.Error as error:
        raise EmbedScoreError(
            f"The row that starts in {name_of(file)}, line {number}, cannot be read "
            f"({str(error).partition(' - ')[0]}). Put quotation marks around each text, and double "
            "those inside it."
        ) from error


def _entries(
    file: str, rows: Iterator[tuple[int, list[str]]], roles: Sequence[Role]
) -> Iterator[Entry]:
    header = next(rows)[1]
    names = distinct(header)
    width = max(index for index, name in enumerate(names, 1) if name)
    needed = max(names.index(role.matches(names)[0]) for role in roles) + 1
    for number, cells in rows:
        if not any(map(str.strip, cells)) or [cells[0].lstrip("\ufeff"), *cells[1:]] == header:
            continue  # an empty row, or the header of a file that was appended
        if len(cells) < needed or any(map(str.strip, cells[width:])):
            raise EmbedScoreError(
                f"{name_of(file)}, line {number}, has {len(cells)} cells, and the header has "
                f"{width}. Put quotation marks around any text that holds the delimiter or a line "
                "break, and remove any notes among the rows."
            )
        yield Entry("line", number, as_fields(names[:width], cells))
