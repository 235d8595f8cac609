"""The table in an Excel workbook. Needs the `analysis` extra."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Any

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.roles import Entry, Role, listed
from embedscore.files.formats.excel_cells import Book
from embedscore.files.formats.header import HEADER_ROWS, as_fields, distinct, find_header, no_header
from embedscore.files.streams import check_unpacked, name_of


def read_workbook(
    file: str, raw: IO[bytes], roles: Sequence[Role], sheet: str | None
) -> Iterator[Entry]:
    with _reading(file):
        parts = zipfile.ZipFile(raw).infolist()
        check_unpacked(file, sum(p.compress_size for p in parts), sum(p.file_size for p in parts))
        book = Book(raw)
        if sheet is not None and sheet not in book.titles:
            raise EmbedScoreError(
                f"{name_of(file)} has no sheet {sheet!r}, only: {listed(book.titles)}."
            )
        tops = {
            title: [list(map(str, row)) for row in islice(book.rows(title), HEADER_ROWS)]
            for title in (book.titles if sheet is None else [sheet])
        }
        found = {title: find_header(top, roles) for title, top in tops.items()}
        starts = {title: start for title, start in found.items() if start is not None}
        if len(starts) > 1:
            raise EmbedScoreError(
                f"{name_of(file)} has rows to read in several sheets: {listed(starts)}. "
                "Choose one with --sheet."
            )
        if not starts:
            yield from no_header(name_of(file), chain(*tops.values()), roles)
        for title, start in starts.items():
            yield from _entries(file, book, title, tops[title][start], start + 1, roles)


def _entries(
    file: str, book: Book, title: str, header: list[str], header_row: int, roles: Sequence[Role]
) -> Iterator[Entry]:
    names = distinct(header)
    layout = book.layout(title)
    places = [{names.index(name) for name in role.matches(names)} for role in roles]
    merges = _Merges([span for span in layout.merged if span.min_row > header_row], places)
    hidden = []
    for number, stored in islice(enumerate(book.rows(title), 1), header_row, None):
        cells = merges.spread(number, stored, len(names))
        if not any(str(cell).strip() for cell in cells) or stored == header:
            continue
        if number in layout.hidden_rows:
            hidden.append(number)
        yield Entry("row", number, as_fields([*names, *[""] * len(cells)], cells), is_grid=True)
    if hidden:
        warn(
            f"{name_of(file)} has {len(hidden):,} hidden or filtered rows, from row {hidden[0]}, "
            "and they are read too. To leave them out, copy the visible rows to a new sheet."
        )


class _Merges:
    """Gives each cell of a merged range the value that is shown across it."""

    def __init__(self, spans: Sequence[Any], places: Sequence[set[int]]) -> None:
        """`places` has the columns of each role."""
        self._places = places
        self._starting = defaultdict(list)
        for span in spans:
            self._starting[span.min_row].append(span)
        self._open: list[tuple[Any, Any]] = []  # each with its value

    def spread(self, number: int, stored: list[Any], width: int) -> list[Any]:
        """Call this for each row in turn. One that only makes the last row taller has no cells."""
        cells = [*stored, *[""] * (width - len(stored))]
        self._open = [(span, value) for span, value in self._open if span.max_row >= number]
        for span in self._starting.pop(number, ()):
            self._open.append((span, cells[span.min_col - 1] if span.min_col <= len(cells) else ""))
        continued: set[int] = set()
        for span, value in self._open:
            columns = set(range(span.min_col - 1, min(span.max_col, len(cells))))
            scored = [min(columns & its) for its in self._places if columns & its]
            for column in columns:
                cells[column] = ""
            if len(scored) <= 1 and columns:  # or else it is a heading across both sides
                cells[min(scored or columns)] = value
            if span.min_row < number:
                continued |= columns
        has_own = any(str(cell).strip() for i, cell in enumerate(cells) if i not in continued)
        return cells if has_own or not all(its & continued for its in self._places) else []


@contextmanager
def _reading(file: str) -> Iterator[None]:
    try:
        yield
    except (EmbedScoreError, MemoryError, Warning):
        raise
    except Exception as error:  # a broken file can fail its parsers in any way
        raise EmbedScoreError(
            f"{name_of(file)} is not an .xlsx workbook, or is damaged ({error}). Save it again as "
            ".xlsx or .csv."
        ) from error
