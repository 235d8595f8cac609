"""Any table -> its rows. The content decides the format, and the name only breaks ties."""

import io
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import NamedTuple

from embedscore.errors import needs_extra
from embedscore.files.columns.nested_paths import is_path, with_paths
from embedscore.files.columns.roles import Entry, Role
from embedscore.files.formats.decoding import decode
from embedscore.files.formats.delimited import read_delimited
from embedscore.files.formats.json_rows import read_json
from embedscore.files.formats.lines import split_lines
from embedscore.files.formats.parquet import read_parquet
from embedscore.files.streams import PARQUET, ZIP, name_of, open_bytes, suffix_of

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".xlsx", ".parquet")


class ReadOptions(NamedTuple):
    """What the user has said about the files."""

    encoding: str | None = None
    sheet: str | None = None
    fields: Sequence[str] = ()  # that flags name, which may be paths
    bare: str | None = None  # the column of a JSON row that is no object
    literal_quotes: bool = False  # whether a quotation mark in CSV or TSV is only text
    literal_lists: bool = False  # whether a list that is written out in a cell is one text


def read_table(file: str, roles: Sequence[Role], reading: ReadOptions) -> Iterator[Entry]:
    """`roles` tell the header from any title above it. Each named path becomes a field."""
    named = [*reading.fields, *(name for role in roles for name in role.given)]
    paths = list(filter(is_path, named))
    for entry in _entries(file, roles, reading):
        yield entry._replace(fields=with_paths(entry.fields, paths)) if paths else entry


def _entries(file: str, roles: Sequence[Role], reading: ReadOptions) -> Iterator[Entry]:
    with open_bytes(file) as raw:
        if raw.peek(8).startswith(ZIP):
            with needs_extra("analysis", f"Reading {name_of(file)}, a workbook,"):
                from embedscore.files.formats.excel import read_workbook
            yield from read_workbook(file, raw, roles, reading.sheet)
            return
        if raw.peek(8).startswith(PARQUET):
            yield from read_parquet(file, raw)
            return
        pieces = decode(file, raw, reading.encoding)
        blank_lines = 0
        while (first := next(pieces, "")).isspace():
            blank_lines += first.endswith("\n")
        pieces = chain(repeat("\n", blank_lines), [first], pieces)
        start = first.lstrip()[:1]
        suffix = suffix_of(file)
        if (
            start == "{"
            or suffix in JSON_SUFFIXES
            or (start == "[" and suffix not in TABLE_SUFFIXES)
        ):
            yield from read_json(file, pieces, roles, reading.bare)
            return
        if "\r" in first.rstrip():  # rows end in carriage returns, whatever cells hold
            pieces = chain.from_iterable(io.StringIO(piece, newline=None) for piece in pieces)
        yield from read_delimited(file, split_lines(file, pieces), roles, reading.literal_quotes)
