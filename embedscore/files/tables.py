"""Any table -> its rows. The content decides the format, and the name only breaks ties."""

import io
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import IO, NamedTuple

from embedscore.errors import EmbedScoreError, needs_extra
from embedscore.files.columns import Entry, Role
from embedscore.files.decoding import decode
from embedscore.files.delimited import read_delimited
from embedscore.files.jsons import read_json
from embedscore.files.lines import split_lines
from embedscore.files.nested import is_path, with_paths
from embedscore.files.streams import PARQUET, ZIP, check_unpacked, name_of, open_bytes, suffix_of

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".xlsx", ".parquet")


class Reading(NamedTuple):
    """What the user has said about the files."""

    encoding: str | None = None
    sheet: str | None = None
    fields: Sequence[str] = ()  # that flags name, which may be paths
    bare: str | None = None  # the column of a JSON row that is no object


def read_table(file: str, roles: Sequence[Role], reading: Reading) -> Iterator[Entry]:
    """`roles` tell the header from any title above it. Each named path becomes a field."""
    named = [*reading.fields, *(name for role in roles for name in role.given)]
    paths = list(filter(is_path, named))
    for entry in _entries(file, roles, reading):
        yield entry._replace(fields=with_paths(entry.fields, paths)) if paths else entry


def _entries(file: str, roles: Sequence[Role], reading: Reading) -> Iterator[Entry]:
    with open_bytes(file) as raw:
        if raw.peek(8).startswith(ZIP):
            with needs_extra("analysis", f"Reading {name_of(file)}, a workbook,"):
                from embedscore.files.workbook import read_workbook
            yield from read_workbook(file, raw, roles, reading.sheet)
            return
        if raw.peek(8).startswith(PARQUET):
            yield from _read_parquet(file, raw)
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
        yield from read_delimited(file, split_lines(file, pieces), roles)


def _read_parquet(file: str, raw: IO[bytes]) -> Iterator[Entry]:
    with needs_extra("analysis", f"Reading {name_of(file)}, a Parquet file,"):
        from pyarrow import ArrowException, parquet
    try:
        packed = raw.seek(0, io.SEEK_END)
        table = parquet.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_unpacked(file, packed, sum(group.total_byte_size for group in groups))
        batches = table.iter_batches(256, use_threads=False)
        for number, row in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
            yield Entry("row", number, row)
    except (ArrowException, OSError, ValueError) as error:
        raise EmbedScoreError(
            f"{name_of(file)} is a damaged Parquet file ({error}). Write it again."
        ) from error
