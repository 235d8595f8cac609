"""Pairs from line-aligned text files and from tables."""

import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from embedscore.errors import EmbedScoreError, printable
from embedscore.files import limits
from embedscore.files.columns import ROLES, Cells, Entry, Role, listed
from embedscore.files.jsons import Typed
from embedscore.files.lines import read_lines
from embedscore.files.streams import name_of, suffix_of
from embedscore.files.tables import TABLE_SUFFIXES, Reading, read_table
from embedscore.text.prompts import last_question
from embedscore.text.rows import CANDIDATE, QUESTION, SOURCE, Column, Row, clean_text, indent_of

_LIST_IN_A_CELL = re.compile(r"""\[\s*(['"]).*['"]\s*\]""", re.DOTALL)


class Record(NamedTuple):
    line: int
    row: Row
    others: Cells  # the columns that are not scored
    unit: str = "line"  # what `line` counts


def read_aligned(candidates: str, references: Sequence[str], reading: Reading) -> Iterator[Record]:
    """Line N of each file belongs to pair N. The files may differ in blank lines at the end."""
    files = [candidates, *references]
    for file in files:
        if suffix_of(file) in TABLE_SUFFIXES:
            warnings.warn(
                f"Each whole line of {file} is taken as a text. To read it as a table, give it "
                "with no -c or -r.",
                stacklevel=1,
            )
    readers = [read_lines(file, reading.encoding) for file in files]
    ends: dict[int, int] = {}  # the length of each file that has ended
    done = 0  # blank lines wait, as they may be only the end of a file
    line = 0
    for line, texts in enumerate(zip_longest(*readers), 1):
        ends = {index: line - 1 for index, text in enumerate(texts) if text is None} | ends
        if not any(text and text.strip() for text in texts):
            continue
        if ends:
            counts = [ends.get(i, line + sum(1 for _ in rest)) for i, rest in enumerate(readers)]
            raise _unequal_lines(files, counts)
        yield from _blank_records(range(done + 1, line), len(references))
        candidate, *group = (
            text_of(text, f"{name_of(file)}, line {line},")
            for file, text in zip(files, texts, strict=True)
        )
        yield Record(line, Row(candidate, group), {})
        done = line
    if not ends:
        yield from _blank_records(range(done + 1, line + 1), len(references))


def _blank_records(lines: range, references: int) -> Iterator[Record]:
    return (Record(line, Row("", [""] * references), {}) for line in lines)


def _unequal_lines(files: Sequence[str], counts: Sequence[int]) -> EmbedScoreError:
    shown = (f"{name_of(file)} has {count}" for file, count in zip(files, counts, strict=True))
    return EmbedScoreError(
        f"The files differ in their number of lines: {', '.join(shown)}. Give each pair one line "
        "in every file, a blank one for a blank text. For texts with line breaks, use JSON Lines."
    )


def read_records(
    file: str, reading: Reading, needed: Mapping[Column, Role], optional: Mapping[Column, Role]
) -> Iterator[Record]:
    """A table's rows. Any row may lack an `optional` column, unless the user has named it."""
    roles = {**needed, **{column: role for column, role in optional.items() if role.given}}
    fields = Fields(file, list(roles.values()))
    has_warned = False
    sides = list(needed.values())

    @lru_cache(maxsize=64)
    def unnamed(names: tuple[str, ...]) -> dict[Column, list[str]]:
        """A role's own name wins over its other usual ones."""
        return {
            column: [role.name]
            if role.name in names and not role.several
            else role.choose(names, place)
            for column, role in optional.items()
            if not role.given and role.matches(names)
        }

    for entry in _without_totals(file, read_table(file, sides, reading), sides):
        cells = entry.fields
        place = fields.place(entry)
        found = dict(zip(roles, fields.columns(entry), strict=True))
        if optional:
            taken = {name for names in found.values() for name in names}
            found |= unnamed(tuple(name for name in cells if name not in taken))
        if cells[found[CANDIDATE][0]] is None and cells.get("error"):
            raise EmbedScoreError(
                f"{place} records a failed request ({printable(str(cells['error']), 80)}), not an "
                "answer. Run `embedscore generate` again, or remove the row."
            )
        texts: Cells = {}
        for column, names in found.items():
            if column in optional and all(is_missing(cells[name]) for name in names):
                continue
            if column.is_list:
                texts[column.attribute] = texts_of(cells, names, place)
                has_warned = has_warned or _warn_of_a_list(cells, names[0], column, place)
            else:
                value = last_question(cells[names[0]]) if column == QUESTION else cells[names[0]]
                texts[column.attribute] = text_of(value, f"{place}: {names[0]}")
        if SOURCE in found:
            texts["indent"] = indent_of(cells[found[CANDIDATE][0]])
        used = [name for names in found.values() for name in names]
        yield Record(entry.number, Row(**texts), others_of(cells, used), entry.unit)


def _without_totals(file: str, entries: Iterator[Entry], sides: Sequence[Role]) -> Iterator[Entry]:
    """In a grid, a row with no text on any side holds totals, units or a note. It is no pair."""
    columns: list[list[str]] = []
    first = ""
    count = 0
    for entry in entries:
        columns = columns or [role.matches(entry.fields) for role in sides]
        cells = (entry.fields.get(name) for names in columns for name in names)
        if entry.is_grid and all(columns) and all(map(is_missing, cells)):
            first = first or f"{entry.unit} {entry.number}"
            count += 1
        else:
            yield entry
    if count:
        which = f"{count:,} rows, the first at {first}" if count > 1 else first
        lacking = " nor ".join(f"a {role.name}" for role in sides)
        warnings.warn(
            f"{name_of(file)}: passed over {which}, with neither {lacking}.", stacklevel=1
        )


def _warn_of_a_list(cells: Cells, name: str, column: Column, place: str) -> bool:
    """Whether the cell holds a list that was written out as text."""
    if not (isinstance(cells[name], str) and _LIST_IN_A_CELL.fullmatch(cells[name])):
        return False
    warnings.warn(
        f"{place}: {name} looks like a list, and is scored as one text. For several "
        f"{column.plural}, use the columns {column.name}_1, {column.name}_2 and so on, or a JSON "
        "list.",
        stacklevel=1,
    )
    return True


def read_corpus(file: str, reading: Reading, role: Role) -> Iterator[Record]:
    """Records with only references: those of a table, or each line of a text file."""
    if role.given or suffix_of(file) in TABLE_SUFFIXES:
        fields = Fields(file, [role])
        entries = read_table(file, [role], reading)
        for entry in _without_totals(file, entries, [ROLES[CANDIDATE], role]):
            [names] = fields.columns(entry)
            texts = texts_of(entry.fields, names, fields.place(entry))
            yield Record(entry.number, Row("", texts), {})
        return
    for line, text in enumerate(read_lines(file, reading.encoding), 1):
        if line == 1 and re.fullmatch(r'\s*\[?\{\s*".*":.*', text):
            raise EmbedScoreError(
                f"{name_of(file)} looks like JSON, and would be read as a text on each line. Name "
                f"its column of texts with {role.flag}."
            )
        yield Record(line, Row("", [text_of(text, f"{name_of(file)}, line {line},")]), {})


class Fields:
    """Finds each role's columns in a file's first row, and holds later rows to the same ones."""

    def __init__(self, file: str, roles: Sequence[Role]) -> None:
        self._file = file
        self.roles = roles
        self._first: list[list[str]] = []
        self._place = ""
        self._is_fixed = False
        self._find = lru_cache(maxsize=64)(self._find_in)

    def place(self, entry: Entry) -> str:
        return f"{name_of(self._file)}, {entry.unit} {entry.number}"

    def columns(self, entry: Entry) -> list[list[str]]:
        self._place = self.place(entry)
        if not self._first:
            self._first = self._choose(entry)
        return self._find(tuple(entry.fields))

    def _choose(self, entry: Entry) -> list[list[str]]:
        names = list(entry.fields)
        # A JSON row with exactly our own names means those, whatever else it holds.
        if entry.is_json and all(r.name in names and not r.given for r in self.roles):
            self._is_fixed = True
            rivals = [n for role in self.roles for n in role.matches(names) if n != role.name]
            if rivals:
                warnings.warn(
                    f"{name_of(self._file)} is read by its fields "
                    f"{listed([role.name for role in self.roles])}, and not by {listed(rivals)}. "
                    f"To choose, use {' or '.join(role.flag for role in self.roles)}.",
                    stacklevel=1,
                )
            return [[role.name] for role in self.roles]
        given = {name for role in self.roles if role.given for name in role.matches(names)}
        for role in self.roles:
            usual = [] if role.given else role.matches(names)
            if usual and given.issuperset(usual):
                raise EmbedScoreError(
                    f"{self._place} has no field for the {role.name}, since another flag names "
                    f"{usual[0]!r}. Name it, or another, with {role.flag}."
                )
        return [
            role.choose(names if role.given else [n for n in names if n not in given], self._place)
            for role in self.roles
        ]

    def _find_in(self, names: tuple[str, ...]) -> list[list[str]]:
        found = []
        for role, first in zip(self.roles, self._first, strict=True):
            if role.several and not role.given and not self._is_fixed:  # their number may vary
                first = [n for n in names if role.stem(n) == role.stem(first[0])] or first
            found.append(role.named(first).choose(names, self._place))
        return found


def text_of(value: object, place: str) -> str:
    """A cell as it was typed."""
    if isinstance(value, Typed):
        if value.text is None:
            raise EmbedScoreError(
                f"{place} is the number {float(value)}, in a format that shows it otherwise. "
                "Format the column as text, and enter it again."
            )
        value = value.text
    elif isinstance(value, bool):
        value = str(value).lower()
    elif isinstance(value, int | float | Decimal) and value == value:
        value = str(value)
    elif hasattr(value, "isoformat"):
        raise EmbedScoreError(
            f"{place} is stored as a date or a time ({value}), so what was typed is lost. Format "
            "the column as text, and enter it again."
        )
    if isinstance(value, str) and len(value) > limits.TEXT_CHARACTERS:
        raise EmbedScoreError(
            f"{place} has {len(value):,} characters, and the limit is "
            f"{limits.TEXT_CHARACTERS:,}. Split or shorten the text."
        )
    return clean_text(value, place)


def texts_of(row: Cells, names: Sequence[str], place: str) -> list[str]:
    """The texts in these columns. Of several columns, an empty one is no text."""
    texts = []
    for name in names:
        value = row[name]
        if isinstance(value, list) and (value or len(names) > 1):
            texts += [text_of(item, f"{place}: {name}[{i}]") for i, item in enumerate(value)]
        elif value == []:
            raise EmbedScoreError(f'{place}: {name} is an empty list. Give a text, or "".')
        elif len(names) == 1 or not is_missing(value):
            texts.append(text_of(value, f"{place}: {name}"))
    if len(texts) > limits.REFERENCES:
        raise EmbedScoreError(
            f"{place} has {len(texts):,} texts in {names[0]}, and the limit is "
            f"{limits.REFERENCES:,}. Give each row only its own."
        )
    return texts or [""]


def is_missing(value: object) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def others_of(row: Cells, used: Sequence[str]) -> Cells:
    return {name: _as_json(value) for name, value in row.items() if name not in used}


def _as_json(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if value is None or isinstance(value, str | int):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
