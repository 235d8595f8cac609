"""CSV and TSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from embedscore.errors import EmbedScoreError
from embedscore.files import limits
from embedscore.files.columns.roles import Entry, Role
from embedscore.files.formats.header import HEADER_ROWS, as_fields, distinct, find_header, no_header
from embedscore.files.formats.tsv_quoting import RowShape, quotes_are_text
from embedscore.files.streams import name_of, scratch_file, writing_scratch

_DELIMITERS = ",\t;|"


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

        names = distinct(header.split("\t"))
        shape = _shape(names, roles)._replace(width=len(names))
        is_plain = quotes_are_text(again, shape, name_of(file))
        if is_plain:
            rows: Iterable[tuple[int, list[str]]]
            rows = enumerate((line.split("\t") for line in again()), start + 1)
        else:
            rows = _parse(file, again(), delimiter, start, header)
        yield from _entries(file, iter(rows), roles, is_plain)


def _cells(line: str, delimiter: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return []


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


def _shape(names: list[str], roles: Sequence[Role]) -> RowShape:
    width = max(index for index, name in enumerate(names, 1) if name)
    return RowShape(width, needed=max(names.index(role.matches(names)[0]) for role in roles) + 1)


def _entries(
    file: str, rows: Iterator[tuple[int, list[str]]], roles: Sequence[Role], is_plain: bool = False
) -> Iterator[Entry]:
    _, header = next(rows)
    names = distinct(header)
    shape = _shape(names, roles)
    first_read = min(names.index(name) for role in roles for name in role.matches(names))
    for number, cells in rows:
        if not any(map(str.strip, cells)) or [cells[0].lstrip("\ufeff"), *cells[1:]] == header:
            continue  # an empty row, or the header of a file that was appended
        # A row that ends before any of its texts, such as a total, is no fault of the file.
        if not shape.fits(cells) and any(map(str.strip, cells[first_read:])):
            quoted = "the header's names, and " if is_plain else ""
            raise EmbedScoreError(
                f"{name_of(file)}, line {number}, has {len(cells)} cells, and the header has "
                f"{shape.width}. Put quotation marks around {quoted}any text that holds the "
                "delimiter or a line break, and remove any notes among the rows."
            )
        yield Entry("line", number, as_fields(names[: shape.width], cells), is_grid=True)
