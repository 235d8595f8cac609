"""What -c and -r name: files of records, or of a text on each line."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from embedscore.errors import EmbedScoreError
from embedscore.files.columns.other_tools import Roles, reshaped
from embedscore.files.columns.roles import Entry, Role
from embedscore.files.formats.header import HEADER_ROWS
from embedscore.files.formats.lines import read_lines
from embedscore.files.formats.tables import JSON_SUFFIXES, TABLE_SUFFIXES, ReadOptions
from embedscore.files.reading.metadata import ID
from embedscore.files.reading.records import table_entries
from embedscore.files.streams import name_of, suffix_of
from embedscore.text.rows import Column


def holds_records(file: str, role: Role, reading: ReadOptions) -> bool:
    """By its name and its first lines. A pipe cannot be looked into, and holds lines."""
    suffix = suffix_of(file)
    if role.given or suffix in (".xlsx", ".parquet"):
        return True
    if suffix not in TABLE_SUFFIXES:
        return False
    if not Path(file).is_file():
        return suffix in JSON_SUFFIXES
    with warnings.catch_warnings(action="ignore"):  # they come when it is read
        top = list(islice(filter(str.strip, read_lines(file, reading.encoding)), HEADER_ROWS))
    first = "".join(top[:1]).strip()
    if suffix in JSON_SUFFIXES:
        return first.startswith(("{", "[")) or first[:1] == first[-1:] == '"'
    if role.matches(_cells(first)) or ID.matches(_cells(first)):
        return True
    if any(role.matches(names) and ID.matches(names) for names in map(_cells, top)):
        return True
    raise EmbedScoreError(
        f"{name_of(file)} starts with {first[:80]!r}, which has no usual name for the {role.name}. "
        f"Name its column with {role.flag}. If it has a text on each line and no header, end its "
        "name in .txt."
    )


def _cells(line: str) -> list[str]:
    return [name.strip('"') for name in re.split("[,\t;|]", line[:10_000])]


def looks_like_a_record(line: str, column: Column, role: Role) -> bool:
    """Whether a line is a JSON object in which we would find this column."""
    with suppress(ValueError, RecursionError):
        cells = json.loads(line) if line.startswith("{") else {}
        [entry] = reshaped("", [Entry("line", 1, cells)], {column: role})
        return bool(role.matches(entry.fields))
    return False


def side_entries(
    file: str, reading: ReadOptions, main: Roles, optional: Roles, is_table: bool
) -> tuple[Entry, Iterator[Entry]]:
    """The first row, and all the rows. `main` has the one column that the file is read for."""
    [(column, role)] = main.items()
    if is_table:
        entries = table_entries(file, reading._replace(bare=column.name), main, optional)
    else:
        lines = enumerate(read_lines(file, reading.encoding), 1)
        entries = (Entry("line", number, {column.name: text}) for number, text in lines)
    first = next(entries, None)
    if first is None:
        raise EmbedScoreError(f"There are no rows in {name_of(file)}. Give at least one.")
    second = next(entries, None)
    if second is None and _is_by_id(first, role):
        items = enumerate(first.fields.items(), 1)
        rows = [Entry("item", n, {"id": key, column.name: text}) for n, (key, text) in items]
        return rows[0], iter(rows)
    return first, chain([first], [second] if second else [], entries)


def _is_by_id(entry: Entry, role: Role) -> bool:
    """Whether the whole file is one object from ids to texts, as SQuAD's predictions are."""
    if not entry.is_json or role.given or role.matches(entry.fields) or ID.matches(entry.fields):
        return False
    return bool(entry.fields) and all(isinstance(v, str | list) for v in entry.fields.values())
