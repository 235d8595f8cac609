"""The values of a workbook's cells, from openpyxl. Needs the `analysis` extra."""

import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import IO, Any, NamedTuple

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.functions import iterparse


class Layout(NamedTuple):
    merged: list[CellRange]
    hidden_rows: set[int]


class Book:
    def __init__(self, raw: IO[bytes]) -> None:
        self._raw = raw
        self._reader = self._load(results=False)
        self.titles: list[str] = [sheet.title for sheet in self._reader.wb.worksheets]

    def rows(self, title: str) -> Iterator[list[Any]]:
        """Of a merged range, only the first cell has its value."""
        results: Iterator[tuple[int, Any]] | None = None  # opened at the first formula
        for index, row in enumerate(self._reader.wb[title].iter_rows()):
            if any(cell.data_type == "f" for cell in row):
                results = results or enumerate(self._with_results.wb[title].iter_rows())
                computed = next(cells for number, cells in results if number == index)
                row = [self._result(*pair) for pair in zip(row, computed, strict=True)]
            yield [_value(cell) for cell in row]

    def layout(self, title: str) -> Layout:
        """openpyxl gives none of this for a sheet that it streams."""
        parts = {sheet.name: link.target for sheet, link in self._reader.parser.find_sheets()}
        layout = Layout([], set())
        with self._reader.archive.open(parts[title]) as stream:
            for _, node in iterparse(stream):
                if node.tag.endswith("}mergeCell"):
                    layout.merged.append(CellRange(node.get("ref")))
                elif node.get("hidden") in ("1", "true") and node.get("r"):
                    layout.hidden_rows.add(int(node.get("r")))
                node.clear()
        return layout

    def _load(self, *, results: bool) -> ExcelReader:
        reader = ExcelReader(self._raw, read_only=True, data_only=results)
        with warnings.catch_warnings(action="ignore"):  # about styles that it does not know
            reader.read()
        for sheet in reader.wb.worksheets:
            sheet.reset_dimensions()  # some programs understate them
        return reader

    @cached_property
    def _with_results(self) -> ExcelReader:
        return self._load(results=True)

    @cached_property
    def _zero_is_no_result(self) -> bool:
        """XlsxWriter, which these two marks show, stores 0 as the result of every formula."""
        settings = self._reader.archive.read(self._reader.parser.workbook_part_name)
        return bool(re.search(rb'rupBuild="4505".*fullCalcOnLoad="1"', settings, re.DOTALL))

    def _result(self, cell: Any, computed: Any) -> Any:
        """Libraries store a text that starts with = as a formula, with no result."""
        is_zero = computed.data_type == "n" and computed.value == 0
        is_missing = computed.value is None and computed.data_type != "str"
        return cell if is_missing or (is_zero and self._zero_is_no_result) else computed


def _value(cell: Any) -> Any:
    value = getattr(cell.value, "text", cell.value)  # an array formula is an object
    if isinstance(value, str):
        # Each _xHHHH_ stands for a UTF-16 unit, so an emoji takes two.
        units = unescape(value).encode("utf-16-le", "surrogatepass")
        return units.decode("utf-16-le", "surrogatepass").replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return float(f"{value:.15g}")  # the digits that a spreadsheet keeps
    return "" if value is None else value
