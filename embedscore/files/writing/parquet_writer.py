"""Rows as Parquet. Needs the `analysis` extra."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

import pyarrow
from pyarrow import parquet

from embedscore.files.columns.roles import Cells
from embedscore.text.messages import without_surrogates

_GROUP_ROWS = 4096
_TYPES = {
    bool: pyarrow.bool_(),
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    str: pyarrow.string(),
    list: pyarrow.list_(pyarrow.string()),
}
_MIXES: list[tuple[set[object], type]] = [
    ({bool}, bool),
    ({int, "large"}, int),
    ({int, float}, float),
    ({str}, str),
    ({str, list}, list),
]


def column_kinds(rows: Iterable[Cells]) -> dict[str, type]:
    """For each column, the one of `_TYPES` that holds all its cells. Text holds any, as JSON."""
    seen: dict[str, set[object]] = {}
    for row in rows:
        for name, value in row.items():
            seen.setdefault(name, set()).add(_kind(value))
    return {
        name: next((kind for mix, kind in _MIXES if kinds - {type(None)} <= mix), str)
        for name, kinds in seen.items()
        if kinds != {type(None)}
    }


def _kind(value: object) -> object:
    if isinstance(value, list):
        return list if all(isinstance(item, str) for item in value) else dict
    if type(value) is int and abs(value) > 2**53:  # which a float would round
        return "large" if abs(value) < 2**63 else dict
    return type(value)


class ParquetWriter:
    """As `RowWriter`."""

    def __init__(self, stream: TextIO, kinds: Mapping[str, type]) -> None:
        self._kinds = kinds
        self._schema = pyarrow.schema(
            (without_surrogates(name), _TYPES[kind]) for name, kind in kinds.items()
        )
        self._writer = parquet.ParquetWriter(stream.buffer, self._schema)
        self._rows: list[Cells] = []

    def add(self, row: Cells) -> None:
        self._rows.append(row)
        if len(self._rows) >= _GROUP_ROWS:
            self._write_group()

    def finish(self) -> None:
        if self._rows:
            self._write_group()
        self._writer.close()

    def _write_group(self) -> None:
        columns = [
            [_cell(row.get(name), kind) for row in self._rows] for name, kind in self._kinds.items()
        ]
        self._writer.write_table(pyarrow.table(columns, schema=self._schema))
        self._rows = []


def _cell(value: Any, kind: type) -> Any:
    if value is None or kind not in (str, list):
        return value
    if kind is list:
        return list(map(without_surrogates, [value] if isinstance(value, str) else value))
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return without_surrogates(text)
