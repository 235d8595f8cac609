"""Rows as JSON Lines, CSV, TSV or a workbook."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TextIO
from zipfile import ZIP_DEFLATED, ZipFile

from embedscore.errors import EmbedScoreError, needs_extra, printable, warn
from embedscore.files.columns.roles import Cells

_FORMULA = re.compile(r"\s*(=|[-+@](?![\d.,]+(e[-+]?\d+)?$).)", re.IGNORECASE | re.DOTALL)
# What XML cannot hold is written _xHHHH_, and so is the start of a text that looks like that.
_ESCAPED = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff\ud800-\udfff]|_(?=x[0-9A-Fa-f]{4})")
_SHEET_ROWS = 1_048_575
_CELL_CHARACTERS = 32_767
_SPILLED_CHARACTERS = _CELL_CHARACTERS // len("_xHHHH_")
_SPILL_SHEET = "long cells"


class RowWriter:
    """Writes rows with these columns as jsonl, csv, tsv or xlsx."""

    def __init__(self, stream: TextIO, form: str, columns: Sequence[str]) -> None:
        self._stream = stream
        self._form = form
        self._columns = columns
        self._is_terminal = stream.isatty()
        if form == "xlsx":
            from openpyxl import Workbook

            self._book = Workbook(write_only=True)
            self._sheet = self._book.create_sheet("scores")
            self._spilled_rows = 0
        self._csv = csv.writer(
            stream, delimiter="\t" if form == "tsv" else ",", lineterminator="\n"
        )
        if form != "jsonl":
            self.add(dict(zip(columns, columns, strict=True)))

    def add(self, row: Cells) -> None:
        if self._form == "jsonl":
            self._stream.write(json.dumps(row) + "\n")
        elif self._form == "xlsx":
            with self._writing_a_workbook():
                self._sheet.append([self._cell(row.get(name)) for name in self._columns])
        else:
            cells = [_inert(row.get(name)) for name in self._columns]
            self._csv.writerow(map(_on_one_line, cells) if self._is_terminal else cells)

    def finish(self) -> None:
        if self._form == "xlsx":
            from openpyxl.writer.excel import ExcelWriter

            with (
                self._writing_a_workbook(),
                ZipFile(self._stream.buffer, "w", ZIP_DEFLATED) as file,
            ):
                ExcelWriter(self._book, file).write_data()

    @contextmanager
    def _writing_a_workbook(self) -> Iterator[None]:
        """openpyxl keeps the sheet in a temporary file. With lxml, a full disk is no OSError."""
        try:
            yield
        except BaseException as error:
            with suppress(Exception):  # or it would fail again, loudly, when it is freed
                self._sheet.close()
            if type(error).__name__ != "SerialisationError" and not isinstance(error, OSError):
                raise
            raise EmbedScoreError(
                f"Cannot write the workbook: {getattr(error, 'strerror', error)}. Free some space "
                "beside it and in TMPDIR, and repeat the command with --resume."
            ) from error

    def _cell(self, value: Any) -> Any:
        from openpyxl.cell import WriteOnlyCell

        if isinstance(value, list | dict) or (isinstance(value, int) and abs(value) >= 10**15):
            value = json.dumps(value, ensure_ascii=False)
        if not isinstance(value, str):
            return value
        fits = len(_escaped(value)) <= _CELL_CHARACTERS
        cell = WriteOnlyCell(self._sheet, _escaped(value) if fits else self._spilled(value))
        cell.data_type = "s"  # never a formula
        return cell

    def _spilled(self, text: str) -> str:
        """Writes a text that no cell can hold on a sheet of its own, and says where."""
        if not self._spilled_rows:
            self._spill = self._book.create_sheet(_SPILL_SHEET)
            warn(f"What is too long for a cell goes on in the sheet {_SPILL_SHEET!r}.")
        self._spilled_rows += 1
        starts = range(0, len(text), _SPILLED_CHARACTERS)
        self._spill.append([self._cell(text[at : at + _SPILLED_CHARACTERS]) for at in starts])
        return f"See row {self._spilled_rows} of the sheet {_SPILL_SHEET!r}."


def _escaped(text: str) -> str:
    return _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def check_format(form: str, rows: int, others: Iterable[Cells] = ()) -> None:
    """Refuses before the work what would fail after it."""
    if form == "parquet":
        with needs_extra("analysis", "Writing Parquet"):
            import pyarrow  # noqa: F401
    if form == "xlsx":
        with needs_extra("analysis", "Writing a workbook"):
            import openpyxl  # noqa: F401
        if rows > _SHEET_ROWS:
            raise EmbedScoreError(f"A sheet holds {_SHEET_ROWS:,} rows, not {rows:,}. Write csv.")
        for name, value in (item for cells in others for item in cells.items()):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if len(_escaped(text)) > _CELL_CHARACTERS:
                raise EmbedScoreError(
                    f"A cell of {name} has {len(text):,} characters, and a workbook holds "
                    f"{_CELL_CHARACTERS:,}. Write csv."
                )


def _inert(value: Any) -> Any:
    """A CSV cell that no spreadsheet takes for a formula."""
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    # The csv module would leave a lone carriage return unquoted.
    value = re.sub("\r(?!\n)", "\n", value).encode(errors="replace").decode()
    return f"'{value}" if _FORMULA.match(value) else value


def _on_one_line(value: Any) -> Any:
    return printable(value) if isinstance(value, str) else value


def renamed(others: Iterable[str], ours: Sequence[str]) -> dict[str, str]:
    """The input's other columns, with input_ before any name that we write ourselves."""
    names = {name: name for name in others}
    for name in names.keys() & set(ours):
        while names[name] in ours or (names[name] != name and names[name] in names):
            names[name] = f"input_{names[name]}"
    return names
