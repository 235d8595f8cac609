"""JSON Lines, which is read line by line, and JSON, which is read whole.

The streaming libraries do not suit: ijson refuses the NaN that Python writes, and neither it nor
json-stream keeps a number as it was typed.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from embedscore.errors import EmbedScoreError
from embedscore.files import limits
from embedscore.files.columns.cell_text import TypedNumber
from embedscore.files.columns.nested_paths import with_paths
from embedscore.files.columns.other_tools import is_a_tools_row
from embedscore.files.columns.replies import is_chat
from embedscore.files.columns.roles import Cells, Entry, Role
from embedscore.files.columns.shapes import rows_of_a_document
from embedscore.files.formats.lines import split_lines
from embedscore.files.streams import name_of
from embedscore.text.rows import unequal_counts

_NO_SPACE = re.compile(r"[^\s\ufeff]")
_SHAPE = (
    'Each row must be an object such as {"candidate": "...", "reference": "..."}. '
    "For plain text files, use -c and -r."
)


def read_json(
    file: str, pieces: Iterator[str], roles: Sequence[Role], bare: str | None = None
) -> Iterator[Entry]:
    """A row that is only a text, or a list, is the column `bare`."""
    values = _values(file, pieces, roles)
    first = list(islice(values, 2))
    inner = _rows_inside(first[0][1], file, roles) if len(first) == 1 else None
    if inner is not None:
        rows = (("item", number, value) for number, value in enumerate(inner, 1))
    else:
        rows = (("line", line, value) for line, value in chain(first, values))
    for unit, number, value in rows:
        if bare and isinstance(value, str | list):
            value = {bare: value}
        if not isinstance(value, dict):
            raise EmbedScoreError(
                f"{name_of(file)}, {unit} {number}, is not a JSON object. {_SHAPE}"
            )
        yield Entry(unit, number, value, is_json=True)


def _rows_inside(whole: Any, file: str, roles: Sequence[Role]) -> list[Any] | None:
    """The rows of a file that is one value: an array, one under a key, or one a column."""
    if isinstance(whole, list):
        return whole
    if not (isinstance(whole, dict) and roles):
        return None
    if known := rows_of_a_document(whole):
        return known
    found = roles[0].matches(whole)
    if not found and (is_a_tools_row(whole) or roles[0].matches(with_paths(whole, roles[0].given))):
        return None
    if not found:
        lists = list(_lists_of_rows(whole))
        fitting = [rows for rows in lists if roles[0].matches(with_paths(rows[0], roles[0].given))]
        # A lone list is the rows anyhow, so that a refusal names the fields of one of them.
        is_lone = len(lists) == 1 and len(lists[0]) > 1 and not is_chat(lists[0])
        is_a_row = any(role.matches(whole) for role in roles)
        chosen = lists if is_lone and not is_a_row else fitting
        return chosen[0] if len(chosen) == 1 else None
    main = whole[found[0]]
    if isinstance(main, dict) and all(isinstance(column, dict) for column in whole.values()):
        keys = dict.fromkeys(key for column in whole.values() for key in column)  # as pandas writes
        return [{name: column.get(key) for name, column in whole.items()} for key in keys]
    if not isinstance(main, list) or roles[0].several or any(type(v) is dict for v in main):
        return None
    for name in (name for role in roles[1:] for name in role.matches(whole)):
        if not isinstance(whole[name], list):
            return None
        if len(whole[name]) != len(main):
            raise EmbedScoreError(f"In {name_of(file)}: {unequal_counts(main, whole[name])}")
    columns = {k: v for k, v in whole.items() if isinstance(v, list) and len(v) == len(main)}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _lists_of_rows(value: dict[str, Any], depth: int = 3) -> Iterator[list[Any]]:
    for inner in value.values():
        if inner and isinstance(inner, list) and isinstance(inner[0], dict):
            yield inner
        elif isinstance(inner, dict) and depth > 1:
            yield from _lists_of_rows(inner, depth - 1)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        inner = (v.values() if isinstance(v, dict) else v for v in level if type(v) in (dict, list))
        level = list(chain.from_iterable(inner))
    return bool(level)


def _values(file: str, pieces: Iterator[str], roles: Sequence[Role]) -> Iterator[tuple[int, Any]]:
    """Each value at the top level, with its line."""
    line = 1

    def as_object(items: list[tuple[str, Any]]) -> Cells:
        fields = dict(items)
        if len(fields) < len(items):
            _check_doubled([name for name, _ in items], roles, f"{name_of(file)}, line {line},")
        return fields

    decoder = json.JSONDecoder(parse_float=TypedNumber, object_pairs_hook=as_object)
    for text in _documents(file, pieces):
        counted = end = 0
        while found := _NO_SPACE.search(text, end):
            line += text.count("\n", counted, found.start())
            counted = found.start()
            try:
                value, end = decoder.raw_decode(text, counted)
            except (ValueError, RecursionError) as error:
                raise _invalid(file, line, text.count("\n", 0, counted), error) from error
            brackets = text.count("{", counted, end) + text.count("[", counted, end)
            if brackets > limits.NESTING and _is_too_deep(value):
                raise _invalid(file, line, 0, RecursionError())
            yield line, value
        line += text.count("\n", counted) + 1


def _documents(file: str, pieces: Iterator[str]) -> Iterator[str]:
    """Each line, if the first is a whole object. Otherwise all of the file."""
    top: list[str] = []
    while (piece := next(pieces, "")).isspace():
        top.append(piece)
    pieces = chain(top, [piece], pieces)
    if piece.lstrip().startswith("{") and piece.rstrip().endswith("}"):
        yield from split_lines(file, pieces)
        return
    whole, size = [], 0
    for piece in pieces:
        whole.append(piece)
        size += len(piece)
        if size > limits.DOCUMENT_CHARACTERS:
            raise EmbedScoreError(
                f"{name_of(file)} is longer than the limit for JSON, "
                f"{limits.DOCUMENT_CHARACTERS:,} characters. Give JSON Lines, with a row on each."
            )
    yield "".join(whole)


def _check_doubled(names: list[str], roles: Sequence[Role], place: str) -> None:
    for name in (name for role in roles for name in role.matches(dict.fromkeys(names))):
        if names.count(name) > 1:
            raise EmbedScoreError(
                f"{place} has the field {name!r} twice. Give it once, and put several references "
                "in a list."
            )


def _invalid(file: str, line: int, lines_before: int, error: Exception) -> EmbedScoreError:
    """The value starts on `line` of the file, and after `lines_before` of what was decoded."""
    if isinstance(error, json.JSONDecodeError):
        at = line - lines_before + error.lineno - 1
        since = f", in the value that starts on line {line}" if at > line else ""
        problem = f"line {at}, column {error.colno}, is not valid JSON ({error.msg}{since})"
    elif isinstance(error, RecursionError):
        problem = f"line {line}, is nested too deeply: the limit is {limits.NESTING} levels"
    else:
        problem = f"line {line}, is not valid JSON (A number is too long)"
    return EmbedScoreError(f"{name_of(file)}, {problem}. {_SHAPE}")
