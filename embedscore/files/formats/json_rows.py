"""JSON Lines and JSON. An array is read item by item, so it may be of any size.

The standard decoder parses each value. The streaming libraries do not suit: ijson refuses the NaN
that Python writes, and neither it nor json-stream keeps a number as it was typed.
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
from embedscore.files.streams import name_of
from embedscore.text.rows import unequal_counts

_SPACE = re.compile(r"[\s\ufeff]*")
_LEAST_READ = 1 << 14  # characters
_SHAPE = (
    'Each row must be an object such as {"candidate": "...", "reference": "..."}. '
    "For plain text files, use -c and -r."
)


def read_json(
    file: str, pieces: Iterator[str], roles: Sequence[Role], bare: str | None = None
) -> Iterator[Entry]:
    """A row that is only a text, or a list, is the column `bare`."""
    reader = _JsonReader(file, pieces, roles)
    if reader.peek() == "[":
        rows = (("item", number, value) for number, value in enumerate(reader.items(), 1))
    else:
        values = reader.values()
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
    """The rows of a file that is one object: a list under some key, or a list for each column."""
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


class _JsonReader:
    """Decodes one value at a time from a buffer that grows only as that needs."""

    def __init__(self, file: str, pieces: Iterator[str], roles: Sequence[Role]) -> None:
        self._file = file
        self._pieces = pieces
        self._roles = roles
        self._text = ""
        self._at = 0
        self._line = 1
        self._decoder = json.JSONDecoder(parse_float=TypedNumber, object_pairs_hook=self._object)

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._text) or not self._grow():
                return self._text[self._at : self._at + 1]

    def values(self) -> Iterator[tuple[int, Any]]:
        tried = ""
        while self.peek():
            if tried is not self._text:  # once for each filling of the buffer
                tried, first = self._text, self._line
                yield from enumerate(self._whole_lines(), first)
            else:
                yield self._line, self._value()

    def _whole_lines(self) -> list[Any]:
        """The buffer's, if each is one plain value. Otherwise `_value` finds what is amiss."""
        end = self._text.rfind("\n")
        lines = self._text[self._at : max(end, 0)].replace("\r\n", "\n").rstrip("\r").split("\n")
        try:
            values, ends = zip(*map(self._decoder.raw_decode, lines), strict=True)
        except (ValueError, RecursionError, EmbedScoreError):
            return []
        is_deep = (line.count("{") + line.count("[") > limits.NESTING for line in lines)
        if ends != tuple(map(len, lines)) or any(is_deep):
            return []
        self._advance(end)
        return list(values)

    def items(self) -> Iterator[Any]:
        self._at += 1
        while self.peek() != "]":
            yield self._value()
            mark = self.peek()
            if mark not in (",", "]"):
                raise self._invalid(self._at, "Expecting ',' or ']'")
            self._at += mark == ","
        self._at += 1
        if self.peek():
            raise self._invalid(self._at, "There is more after the array")

    def _value(self) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                # Such an error may only mean that the buffer ends inside the value.
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
                if not (is_cut and self._grow()):
                    raise self._invalid(error.pos, error.msg.removesuffix(" at")) from error
            except RecursionError as error:
                raise self._too_deep() from error
            except ValueError as error:
                raise self._invalid(self._at, "A number is too long") from error
        brackets = self._text.count("{", self._at, end) + self._text.count("[", self._at, end)
        if brackets > limits.NESTING and _is_too_deep(value):
            raise self._too_deep()
        self._advance(end)
        return value

    def _object(self, items: list[tuple[str, Any]]) -> Cells:
        fields = dict(items)
        if len(fields) < len(items):
            names = [name for name, _ in items]
            for name in (name for role in self._roles for name in role.matches(fields)):
                if names.count(name) > 1:
                    raise EmbedScoreError(
                        f"{self._place()} has the field {name!r} twice. Give it once, and put "
                        "several references in a list."
                    )
        return fields

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _grow(self) -> bool:
        """Double what is left of the buffer. False at the end of the file."""
        left = len(self._text) - self._at
        if left > limits.LINE_CHARACTERS:
            raise EmbedScoreError(
                f"The JSON value that starts in {self._place()} is longer than the limit of "
                f"{limits.LINE_CHARACTERS:,} characters. Give a row on each line, or an array."
            )
        added = []
        size = 0
        for piece in self._pieces:
            added.append(piece)
            size += len(piece)
            if size > min(max(left, _LEAST_READ), limits.LINE_CHARACTERS - left):
                break
        if size:
            self._text = self._text[self._at :] + "".join(added)
            self._at = 0
        return bool(size)

    def _place(self) -> str:
        return f"{name_of(self._file)}, line {self._line},"

    def _too_deep(self) -> EmbedScoreError:
        return EmbedScoreError(
            f"{self._place()} is nested too deeply: the limit is {limits.NESTING} levels. {_SHAPE}"
        )

    def _invalid(self, at: int, problem: str) -> EmbedScoreError:
        line = self._line + self._text.count("\n", self._at, at)
        column = at - self._text.rfind("\n", 0, at)
        since = f", in the value that starts on line {self._line}" if line > self._line else ""
        return EmbedScoreError(
            f"{name_of(self._file)}, line {line}, column {column}, is not valid JSON "
            f"({problem}{since}). {_SHAPE}"
        )
