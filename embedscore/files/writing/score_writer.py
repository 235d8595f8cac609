"""A run's results: a row for each pair, or a summary."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TextIO

from embedscore.files.columns.roles import Cells
from embedscore.files.reading.records import Record
from embedscore.files.reading.spool import Spool
from embedscore.files.writing.row_writer import RowWriter, renamed
from embedscore.files.writing.summary import Columns, RunMetric, Summary

# For each metric in turn: a row's scores, then its flags, then any details.
Result = Sequence[Any]
SUMMARIES = ("table", "json")


class _Writer(Protocol):
    def add(self, row: Cells) -> None: ...

    def finish(self) -> None: ...


class ScoreWriter:
    """Takes scores block by block. Rows are written as they come, and a summary at the end."""

    def __init__(self, stream: TextIO, form: str, summary: Summary, spool: Spool) -> None:
        self._stream = stream
        self._form = form
        self._summary = summary
        self._spool = spool
        parts = summary.parts
        self._outputs = [
            part.metric.name_beside(part.column(name), spool.others)
            for part in parts
            for name in part.metric.output_names
        ]
        self._signatures = {part.column("signature"): part.signature for part in parts}
        self._ours = ["line", *self._outputs, *self._signatures]
        self._others = renamed(spool.others, self._ours)
        self._rows: _Writer | None = None

    def add(self, records: Sequence[Record], results: Sequence[Result]) -> None:
        if not self._rows and self._form not in SUMMARIES:
            self._rows = self._writer()
        columns = dict(zip(self._outputs, zip(*results, strict=True), strict=True))
        self._summary.add(columns, (record.others for record in records))
        if self._form == "jsonl":
            self._stream.write(self._json_lines(records, columns))
        elif self._rows:
            signatures = self._signatures.values()
            for record, result in zip(records, results, strict=True):
                row = dict(zip(self._ours, (record.line, *result, *signatures), strict=True))
                for name, value in record.others.items():
                    row[self._others[name]] = value
                self._rows.add(row)
        self._stream.flush()

    def _json_lines(self, records: Sequence[Record], columns: Columns) -> str:
        """What a `RowWriter` would write, but encoded column by column."""
        parts = {"line": [record.line for record in records], **columns}
        fields = [f"{json.dumps(name)}: %s" for name in parts]
        template = ", ".join([*fields, json.dumps(self._signatures)[1:-1].replace("%", "%%")])
        cells = zip(*map(_encoded, parts.values()), map(self._ending, records), strict=True)
        return "".join(map(f"{{{template}%s\n".__mod__, cells))

    def _ending(self, record: Record) -> str:
        if not record.others:
            return "}"
        return (
            ", "
            + json.dumps({self._others[name]: cell for name, cell in record.others.items()})[1:]
        )

    def finish(self) -> None:
        if self._rows:
            self._rows.finish()
        else:
            is_json = self._form == "json"
            self._stream.write(self._summary.json() if is_json else self._summary.table())
        self._stream.flush()

    def _writer(self) -> _Writer:
        if self._form != "parquet":
            return RowWriter(self._stream, self._form, [*self._ours, *self._others.values()])
        from embedscore.files.writing.parquet_writer import ParquetWriter, column_kinds

        found = column_kinds(record.others for block in self._spool.blocks() for record in block)
        kinds: dict[str, type] = dict.fromkeys(self._ours, str) | {"line": int}
        for part in self._summary.parts:
            kinds |= _kinds_of(part)
        kinds |= {ours: found.get(name, str) for name, ours in self._others.items()}
        return ParquetWriter(self._stream, kinds)


def _encoded(column: Sequence[Any]) -> Iterable[str]:
    is_numeric = set(map(type, column)) <= {int, float, bool, type(None)}
    return json.dumps(column)[1:-1].split(", ") if is_numeric else map(json.dumps, column)


def _kinds_of(part: RunMetric) -> dict[str, type]:
    kinds: dict[str, type] = dict.fromkeys(map(part.column, part.metric.field_names), float)
    kinds |= dict.fromkeys(map(part.column, part.metric.counts), int)
    return kinds | dict.fromkeys(map(part.column, part.metric.flag_names), bool)
