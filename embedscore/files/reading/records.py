"""A table's rows -> the texts to score."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from embedscore.errors import EmbedScoreError, printable, warn
from embedscore.files import limits
from embedscore.files.columns.cell_text import is_missing, others_of, text_of, texts_of
from embedscore.files.columns.finder import FieldFinder, likelihood, to_a_text
from embedscore.files.columns.nested_paths import texts_inside
from embedscore.files.columns.other_tools import reshaped
from embedscore.files.columns.replies import answer_in, as_list, texts_in_a_cell
from embedscore.files.columns.roles import Absent, Cells, Entry, MissingCellError, Role, listed
from embedscore.files.formats.tables import ReadOptions, read_table
from embedscore.files.streams import name_of
from embedscore.text.chat_templates import last_question
from embedscore.text.conversation import split_chat
from embedscore.text.messages import SURROGATE
from embedscore.text.rows import (
    CANDIDATE,
    CHECKER,
    QUESTION,
    REFERENCE,
    SOURCE,
    Column,
    Row,
    indent_of,
    with_records_as_json,
)

_LIST_OF_TEXTS = re.compile(r"""\[\s*['"]""")
Found = dict[Column, list[str]]  # the fields that hold each column


class Record(NamedTuple):
    line: int
    row: Row
    others: Cells  # the columns that are not scored
    unit: str = "line"  # what `line` counts
    lack: str = ""  # why the row cannot be scored, if a text is missing


class KeepOptions(NamedTuple):
    """What becomes of a row's cells."""

    texts: bool = False  # whether the scored ones also go among the others, under our names
    columns: Collection[str] = ()  # these go there under their own
    empty_cells: bool = True  # whether one in a grid is a blank text, and not a missing one


def table_entries(
    file: str, reading: ReadOptions, needed: Mapping[Column, Role], optional: Mapping[Column, Role]
) -> Iterator[Entry]:
    sides = list(needed.values())
    entries = read_table(file, sides, reading)
    if len(sides) > 1:  # with one side, a row without it is a blank text
        entries = without_totals(file, entries, sides)
    roles = {**needed, **optional}
    if REFERENCE in roles and not reading.literal_lists:
        entries = _with_lists(file, entries, roles)
    return reshaped(file, entries, roles, reading.fields)


def _with_lists(
    file: str, entries: Iterable[Entry], roles: Mapping[Column, Role]
) -> Iterator[Entry]:
    """pandas writes several references into one cell, as a list.

    Where the candidate has such a list too, the list is itself the answer.
    """
    references: list[str] | None = None
    candidates: list[str] = []
    first = ""
    for entry in entries:
        cells = entry.fields
        if entry.is_grid and references is None:
            references = roles[REFERENCE].matches(cells)
            candidates = roles[CANDIDATE].matches(cells) if CANDIDATE in roles else []
        for name in references or ():
            texts = texts_in_a_cell(cells.get(name))
            if texts and not any(_LIST_OF_TEXTS.search(str(cells[each])) for each in candidates):
                cells[name] = texts
                first = first or f"{entry.unit} {entry.number}"
        yield entry
    if first:
        warn(
            f"{name_of(file)}: a list in a cell, as in {first}, is read as several references. If "
            "it is one text, add --literal-lists."
        )


class RowReader:
    """Any row may lack an `optional` column, unless the user has named it."""

    def __init__(
        self,
        file: str,
        needed: Mapping[Column, Role],
        optional: Mapping[Column, Role],
        keeping: KeepOptions,
    ) -> None:
        named = {column: role for column, role in optional.items() if role.given}
        self._roles = {**needed, **named}
        self._optional = optional
        self._keeping = keeping
        self._fields = FieldFinder(file, list(self._roles.values()))
        self._place = ""
        # For rows with these fields: the candidate's and the reference's, if those are all to read.
        self._plain: tuple[tuple[str, ...], str, str] | None = None
        self._unnamed = lru_cache(maxsize=64)(self._unnamed_in)

    def records(self, entries: Iterable[Entry]) -> Iterator[Record]:
        """One for each entry, be it only to say what it lacks."""
        for entry in entries:
            plain = self._plain_record(entry)
            if plain:
                yield plain
                continue
            self._place = self._fields.place(entry)
            try:
                yield self._record(entry)
            except MissingCellError as error:
                others = others_of(entry.fields, ())
                yield Record(entry.number, Row(""), others, entry.unit, str(error))

    def _plain_record(self, entry: Entry) -> Record | None:
        """Most rows have the last one's fields, and two texts that need no further look."""
        cells = entry.fields
        if not self._plain or tuple(cells) != self._plain[0]:
            return None
        used = self._plain[1:]
        candidate, reference = _plain_text(cells[used[0]]), _plain_text(cells[used[1]])
        if not (candidate and reference) or reference.startswith("["):
            return None
        others = others_of(cells, used) if len(cells) > len(used) else {}
        return Record(entry.number, Row(candidate, [reference]), others, entry.unit)

    def _note_if_plain(self, entry: Entry, found: Found) -> None:
        names = [name for column in (CANDIDATE, REFERENCE) for name in found.get(column, ())]
        is_kept = self._keeping.texts or any(name in self._keeping.columns for name in names)
        if found.keys() == {CANDIDATE, REFERENCE} and len(set(names)) == len(names) == 2:
            self._plain = None if is_kept else (tuple(entry.fields), names[0], names[1])

    def _record(self, entry: Entry) -> Record:
        found = self._find(entry)
        self._note_if_plain(entry, found)
        cells = dict(entry.fields)
        texts: Cells = {}
        for column, names in found.items():
            if column == QUESTION and names:
                texts["history"] = split_chat(cells[names[0]])[1]
            for name in names:
                cells[name] = self._unwrapped(column, name, cells)
            is_optional = column in self._optional
            may_lack = is_optional or (entry.is_grid and not self._keeping.empty_cells)
            if may_lack and all(is_missing(cells[name]) for name in names):
                if is_optional:
                    continue
                raise MissingCellError(f"{self._place}: {names[0]} is empty.")
            texts[column.attribute] = self._texts(column, names, cells)
        if CANDIDATE in found and (SOURCE in found or REFERENCE not in found):
            texts["indent"] = indent_of(cells[found[CANDIDATE][0]])
        # These stay among the others too, since the analyses group rows by them.
        kept = (QUESTION, CHECKER)
        used = {name for column, names in found.items() if column not in kept for name in names}
        others = others_of(entry.fields, used.difference(self._keeping.columns))
        if self._keeping.texts:
            others = with_texts(others, {c: [cells[n] for n in found[c]] for c in found})
        return Record(entry.number, Row(**{CANDIDATE.attribute: "", **texts}), others, entry.unit)

    def _find(self, entry: Entry) -> Found:
        found = dict(zip(self._roles, self._fields.columns(entry), strict=True))
        if self._optional:
            taken = {name for names in found.values() for name in names}
            found |= self._unnamed(tuple(name for name in entry.fields if name not in taken))
        return found

    def _unnamed_in(self, names: tuple[str, ...]) -> Found:
        """A role's own name wins over its other usual ones."""
        return {
            column: [role.name]
            if role.name in names and not role.several
            else role.choose(names, self._place)
            for column, role in self._optional.items()
            if not role.given and role.matches(names)
        }

    def _unwrapped(self, column: Column, name: str, cells: Cells) -> object:
        value = cells[name]
        if isinstance(value, Absent):
            if column not in self._optional:
                raise MissingCellError(f"{self._place} {value}.")
            return None
        if isinstance(value, str) and column in (CANDIDATE, REFERENCE):
            return value
        if column == QUESTION:
            value = last_question(value)
        elif column == SOURCE:  # a retriever may find nothing, and pandas writes a list as text
            value = "" if value in ([], "[]") else with_records_as_json(as_list(value))
        elif isinstance(value, dict | list):
            is_chat = isinstance(value, list)
            value = answer_in(value, f"{self._place}: {name}")
            if value is None and is_chat:
                raise MissingCellError(
                    f"{self._place}: {name} does not end with an answer. Add it."
                )
        if column in (CANDIDATE, REFERENCE) and value is None and cells.get("error"):
            raise MissingCellError(
                f"{self._place} records a failed request ({_cause(cells['error'])}), not an "
                "answer. Send it again, as `embedscore generate` does, or remove the row."
            )
        self._check_flat(column, name, value)
        return value

    def _check_flat(self, column: Column, name: str, value: object) -> None:
        if not isinstance(value, dict | list) or not value:
            return
        role = self._roles.get(column) or self._optional[column]
        if isinstance(value, list) and isinstance(value[0], dict):  # each item's, for a list
            inside = texts_inside(value[0], name if column.is_list else f"{name}.0")
        elif isinstance(value, list):
            inside = texts_inside(None if column.is_list else value[0], f"{name}.0")
        else:
            inside = texts_inside(value, name)
        paths = sorted(inside, key=lambda each: likelihood(role, *each), reverse=True)
        paths = [(to_a_text(role, {name: value}, path), length) for path, length in paths]
        if paths:
            kind = "a list" if isinstance(value, list) else "further fields"
            raise EmbedScoreError(
                f"{self._place}: {name} holds {kind}, not a text. Its texts are: "
                f"{listed([path for path, _ in paths])}. Name one, as in {role.asking(paths[0][0])}"
            )

    def _texts(self, column: Column, names: list[str], cells: Cells) -> str | list[str]:
        if not column.is_list:
            return text_of(cells[names[0]], f"{self._place}: {names[0]}")
        return texts_of(cells, names, self._place)


def _plain_text(value: object) -> str:
    """As `text_of`; but empty for whatever that would refuse, or would have to convert."""
    if type(value) is not str or len(value) > limits.TEXT_CHARACTERS:
        return ""
    return value.strip() if value.isascii() or not SURROGATE.search(value) else ""


def with_texts(others: Cells, texts: Mapping[Column, Sequence[object]]) -> Cells:
    """The scored cells come first, under names that need no flag to be read again."""
    kept = {
        column.name if len(values) == 1 else f"{column.name}_{number}": value
        for column, values in texts.items()
        for number, value in enumerate(values, 1)
    }
    kept = others_of(kept, ())
    for name, value in others.items():
        is_rival = kept.get(name, value) != value
        kept[f"input_{name}" if is_rival else name] = value
    return kept


def _cause(error: object) -> str:
    message = error.get("message", error) if isinstance(error, dict) else error
    return printable(str(message), 80)


def without_totals(file: str, entries: Iterator[Entry], sides: Sequence[Role]) -> Iterator[Entry]:
    """In a grid, a row with no text on any side holds totals, units or a note. It is no pair."""
    columns: list[list[str]] = []
    first = ""
    count = 0
    for entry in entries:
        columns = columns or [role.matches(entry.fields) for role in sides]
        if entry.is_grid and all(columns) and _are_missing(entry.fields, columns):
            first = first or f"{entry.unit} {entry.number}"
            count += 1
        else:
            yield entry
    if count:
        which = f"{count:,} rows, the first at {first}" if count > 1 else first
        lacking = " nor ".join(f"a {role.name}" for role in sides)
        warn(f"{name_of(file)}: passed over {which}, with neither {lacking}.")


def _are_missing(cells: Cells, columns: list[list[str]]) -> bool:
    return all(is_missing(cells.get(name)) for names in columns for name in names)
