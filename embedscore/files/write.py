"""Scores as a summary, or as a row for each pair."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TextIO
from zipfile import ZIP_DEFLATED, ZipFile

from embedscore.errors import EmbedScoreError, needs_extra, printable
from embedscore.files.columns import Cells
from embedscore.files.read import Record
from embedscore.metrics.results import FAILED, FLAGS, CorpusScore

# A row's scores, then its flags, then any details.
Result = Sequence[Any]
_FORMULA = re.compile(r"\s*(=|[-+@](?![\d.,]+(e[-+]?\d+)?$).)", re.IGNORECASE | re.DOTALL)
# What XML cannot hold is written _xHHHH_, and so is the start of a text that looks like that.
_ESCAPED = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff\ud800-\udfff]|_(?=x[0-9A-Fa-f]{4})")
_SHEET_ROWS = 1_048_575
_CELL_CHARACTERS = 32_767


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
        value = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        if len(value) > _CELL_CHARACTERS:
            raise EmbedScoreError(
                f"A cell has {len(value):,} characters, and a workbook holds {_CELL_CHARACTERS:,}. "
                "Repeat the command with --format csv --resume."
            )
        cell = WriteOnlyCell(self._sheet, value)
        cell.data_type = "s"  # never a formula
        return cell


def check_format(form: str, rows: int) -> None:
    """Refuses before the work what would fail after it."""
    if form == "xlsx":
        with needs_extra("analysis", "Writing a workbook"):
            import openpyxl  # noqa: F401
        if rows > _SHEET_ROWS:
            raise EmbedScoreError(f"A sheet holds {_SHEET_ROWS:,} rows, not {rows:,}. Write csv.")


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


class Summary(NamedTuple):
    pairs: int
    means: dict[str, float | None]  # over the rows that have the score
    empty: int
    truncated: int
    failed: int = 0


class Report:
    """Takes scores block by block. Rows are written as they come, and a summary at the end."""

    def __init__(
        self,
        stream: TextIO,
        form: str,
        scores: Sequence[str],
        outputs: Sequence[str],
        others: Iterable[str],
        signature: str,
    ) -> None:
        """`outputs` names all the parts of a result, and `scores` those that have a mean."""
        self._stream = stream
        self._form = form
        self._signature = signature
        self._sums = dict.fromkeys(scores, 0.0)
        self._counts = dict.fromkeys(scores, 0)
        self._ours = ["line", *outputs, "signature"]
        self._others = renamed(others, self._ours)
        self._rows: RowWriter | None = None
        self._flags: Counter[str] = Counter()
        self._count = 0

    def add(self, records: Sequence[Record], results: Iterable[Result]) -> None:
        if not self._rows and self._form not in ("table", "json"):
            self._rows = RowWriter(self._stream, self._form, [*self._ours, *self._others.values()])
        for record, result in zip(records, results, strict=True):
            values: list[Any] = [record.line, *result, self._signature]
            row = dict(zip(self._ours, values, strict=True))
            for name in self._sums:
                if row[name] is not None:
                    self._sums[name] += row[name]
                    self._counts[name] += 1
            self._flags.update(name for name in (*FLAGS, FAILED) if row.get(name))
            if self._rows:
                self._rows.add(row | {self._others[k]: v for k, v in record.others.items()})
        self._count += len(records)
        self._stream.flush()

    def finish(self, corpus: CorpusScore | None = None) -> Summary:
        means = {
            name: total / self._counts[name] if self._counts[name] else None
            for name, total in self._sums.items()
        }
        flags = self._flags
        failures = {FAILED: flags[FAILED]} if FAILED in self._ours else {}
        if self._rows:
            self._rows.finish()
        elif self._form == "json":
            summary = {"signature": self._signature, "count": self._count, "mean": means}
            whole = {"corpus": corpus._asdict()} if corpus else {}
            self._stream.write(json.dumps({**summary, **failures, **whole}) + "\n")
        else:
            cells: dict[str, object] = {"pairs": self._count, **failures}
            cells |= {name: f"{mean:.6f}" for name, mean in means.items() if mean is not None}
            if corpus:
                cells["corpus"] = f"{corpus.score:.6f}  {corpus.signature}"
            width = max(12, *(len(name) + 2 for name in cells))
            for name, cell in (cells | {"signature": self._signature}).items():
                self._stream.write(f"{name:<{width}}{cell}\n")
        self._stream.flush()
        return Summary(self._count, means, flags["empty"], flags["truncated"], flags[FAILED])
