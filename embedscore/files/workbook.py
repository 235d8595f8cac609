"""Excel workbooks. Needs the `analysis` extra."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Any

import openpyxl
from openpyxl.utils.escape import unescape

from embedscore.errors import EmbedScoreError
from embedscore.files.columns import (
    HEADER_ROWS,
    Entry,
    Role,
    as_fields,
    distinct,
    find_header,
    listed,
    no_header,
)
from embedscore.files.jsons import Typed
from embedscore.files.streams import check_unpacked, name_of


def read_workbook(
    file: str, raw: IO[bytes], roles: Sequence[Role], sheet: str | None
) -> Iterator[Entry]:
    with _reading(file):
        entries = zipfile.ZipFile(raw).infolist()
        check_unpacked(
            file, sum(e.compress_size for e in entries), sum(e.file_size for e in entries)
        )
        book = _load(raw, results=False)
        titles = [each.title for each in book.worksheets]
        if sheet is not None and sheet not in titles:
            raise EmbedScoreError(
                f"{name_of(file)} has no sheet {sheet!r}, only: {listed(titles)}."
            )
        tops = {
            title: [list(map(str, row)) for row in islice(_rows(raw, book, title), HEADER_ROWS)]
            for title in (titles if sheet is None else [sheet])
        }
        starts = {t: i for t, top in tops.items() if (i := find_header(top, roles)) is not None}
        if len(starts) > 1:
            raise EmbedScoreError(
                f"{name_of(file)} has rows to read in several sheets: {listed(starts)}. "
                "Choose one with --sheet."
            )
        if not starts:
            yield from no_header(name_of(file), chain(*tops.values()), roles)
        for title, start in starts.items():
            names = distinct(tops[title][start])
            for number, cells in islice(enumerate(_rows(raw, book, title), 1), start + 1, None):
                if any(str(cell).strip() for cell in cells) and cells != tops[title][start]:
                    yield Entry("row", number, as_fields([*names, *[""] * len(cells)], cells))


@contextmanager
def _reading(file: str) -> Iterator[None]:
    try:
        yield
    except (EmbedScoreError, MemoryError):
        raise
    except Exception as error:  # a broken file can fail its parsers in any way
        raise EmbedScoreError(
            f"{name_of(file)} is not an .xlsx workbook, or is damaged ({error}). Save it again as "
            ".xlsx or .csv."
        ) from error


def _load(raw: IO[bytes], *, results: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about styles that it does not know
        book = openpyxl.load_workbook(raw, read_only=True, data_only=results)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs understate them
    return book


def _rows(raw: IO[bytes], book: Any, title: str) -> Iterator[list[Any]]:
    results: Iterator[tuple[int, Any]] | None = None  # opened at the first formula
    for index, row in enumerate(book[title].iter_rows()):
        if any(cell.data_type == "f" for cell in row):
            results = results or enumerate(_load(raw, results=True)[title].iter_rows())
            computed = next(cells for number, cells in results if number == index)
            row = [_result(*pair) for pair in zip(row, computed, strict=True)]
        yield [_value(cell) for cell in row]


def _result(cell: Any, computed: Any) -> Any:
    """Libraries store text that starts with = as a formula, with 0 or nothing for its result."""
    has_result = computed.value not in (None, 0) and computed.data_type != "e"
    return computed if has_result or computed.data_type == "str" else cell


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return "" if value is None else value
    # A number as the sheet shows it, where its format is a plain one: 007, 3.50, 12%.
    shown = re.fullmatch(r"(#,##)?(0+)(\.0+)?(%)?", cell.number_format or "")
    if not shown:
        return value
    decimals = len(shown[3] or ".") - 1
    width = len(shown[2]) + len(shown[3] or "") + len(shown[4] or "")
    number = Typed(repr(value))
    number.text = format(value, f"0{width}{',' if shown[1] else ''}.{decimals}{shown[4] or 'f'}")
    return number
