"""Checks the texts that a caller hands in."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import filterfalse, repeat
from typing import Any, NamedTuple, TypeGuard

from embedscore.errors import EmbedScoreError, describe
from embedscore.text.conversation import History, as_messages, split_chat

Texts = Iterable[str | Iterable[str]]  # for each row a text, or a list of them


class UnusableRowError(EmbedScoreError):
    """A row does not suit the scorer's settings, as when it lacks a text that they call for."""


class Row(NamedTuple):
    """Stripped texts. A metric reads some of them."""

    candidate: str
    references: Sequence[str] = ()
    question: str = ""
    sources: Sequence[str] = ()
    indent: int = 0  # how much was stripped from the candidate's start, in a row with sources
    checker: str = ""  # for correctness, in place of the scorer's own
    history: History = ()  # the turns before the question

    @property
    def texts(self) -> tuple[str, ...]:
        return self.candidate, *self.references, self.question, *self.sources

    @property
    def is_blank(self) -> bool:
        """Whether the candidate is, or every reference."""
        return not (self.candidate and any(self.references))

    def real_references(self) -> list[tuple[int, str]]:
        """With their indices. A blank one counts only where there is no other."""
        return [(i, text) for i, text in enumerate(self.references) if text] or [(0, "")]


@dataclass(frozen=True, slots=True)
class Column:
    """One of the things that a row holds."""

    name: str
    is_list: bool = False  # whether a row may have several texts in it
    takes_records: bool = field(default=False, compare=False)  # which become their JSON

    @property
    def plural(self) -> str:
        """Its keyword in `score`, and its field in a request."""
        return f"{self.name}s"

    @property
    def attribute(self) -> str:
        """Its name in `Row`."""
        return self.plural if self.is_list else self.name

    @property
    def blank(self) -> str | Sequence[str]:
        return ("",) if self.is_list else ""

    def of(self, row: Row) -> str | Sequence[str]:
        value: str | Sequence[str] = getattr(row, self.attribute)
        return value


CANDIDATE = Column("candidate")
REFERENCE = Column("reference", is_list=True)
QUESTION = Column("question")
CHECKER = Column("checker")
SOURCE = Column("source", is_list=True, takes_records=True)


def read_rows(candidates: object, references: object) -> list[Row]:
    return read_columns({CANDIDATE: candidates, REFERENCE: references})


def read_columns(columns: Mapping[Column, object]) -> list[Row]:
    """A row for each candidate."""
    lists = {column: list(ordered(given, column.plural)) for column, given in columns.items()}
    candidates = lists[CANDIDATE]
    cleaned: dict[str, list[Any]] = {}
    for column, entries in lists.items():
        name = column.plural
        if len(entries) != len(candidates):
            raise EmbedScoreError(unequal_counts(candidates, entries, name))
        if column == QUESTION and not all(isinstance(each, str) for each in entries):
            entries, cleaned["history"] = map(list, zip(*map(split_chat, entries), strict=True))
        cleaned[column.attribute] = _clean_column(column, entries)
    if SOURCE in columns:
        cleaned["indent"] = list(map(indent_of, candidates))
    blank = Row("")._asdict()
    return list(map(Row, *(cleaned.get(name, repeat(value)) for name, value in blank.items())))


def _clean_column(column: Column, entries: list[Any]) -> list[Any]:
    with suppress(TypeError, UnicodeEncodeError):  # most columns are one sound text a row
        texts = list(map(str.strip, entries))
        for text in filterfalse(str.isascii, texts):
            text.encode()
        return list(zip(texts)) if column.is_list else texts
    if column.takes_records:  # a retriever may find nothing
        entries = [
            (each or "") if is_list(each) else each for each in map(with_records_as_json, entries)
        ]
    clean = clean_texts if column.is_list else clean_text
    return [clean(entry, f"{column.plural}[{index}]") for index, entry in enumerate(entries)]


def with_records_as_json(value: Any) -> Any:
    """A record, or each one in a list."""

    def as_json(item: object) -> object:
        if not isinstance(item, Mapping):
            return item
        try:
            text = json.dumps(dict(item), ensure_ascii=False, default=_plain, skipkeys=True)
        except (ValueError, RecursionError) as error:
            raise EmbedScoreError(
                f"A source's record cannot be written as JSON ({error}). Give it as a text."
            ) from error
        return text if item else ""

    return list(map(as_json, value)) if is_list(value) else as_json(value)


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def as_columns(rows: Sequence[Row], columns: Iterable[Column]) -> dict[str, list[Any]]:
    """The reverse of `read_columns`, by keyword."""
    lists: dict[str, list[Any]] = {
        each.plural: [each.of(row) or each.blank for row in rows] for each in columns
    }
    if QUESTION.plural in lists:
        lists[QUESTION.plural] = [as_messages(row.question, row.history) for row in rows]
    if CANDIDATE.plural in lists:
        lists[CANDIDATE.plural] = [" " * row.indent + row.candidate for row in rows]
    return lists


def indent_of(value: object) -> int:
    return len(value) - len(value.lstrip()) if isinstance(value, str) else 0


def unequal_counts(candidates: Sized, others: Collection[object], name: str = "references") -> str:
    counts = f"There are {len(candidates)} candidates and {len(others)} {name}."
    sizes = {len(group) if is_list(group) and isinstance(group, Sized) else -1 for group in others}
    if sizes == {len(candidates)}:
        return (
            f"{counts} The {name} look transposed, with a list for each set. Give a list for "
            f"each candidate instead: list(zip(*{name}))."
        )
    return f"{counts} Give one entry in {name} for each candidate: a text, or a list of texts."


def is_list(value: object) -> TypeGuard[Iterable[Any]]:
    """Whether iterating gives the value's items in order, not characters, keys or column names."""
    return (
        isinstance(value, Iterable)
        and not isinstance(value, str | bytes | bytearray | Mapping | Set)
        and not hasattr(type(value), "columns")
        and getattr(value, "ndim", 1) > 0
    )


def ordered(value: object, name: str) -> Iterable[object]:
    if isinstance(value, str):
        raise EmbedScoreError(
            f"{name} is one string, and must be a list of texts. For one text, pass [text]."
        )
    if not is_list(value):
        raise EmbedScoreError(f"{name} must be a list of texts, not {describe(value)}.")
    return value


def clean_texts(value: object, place: str) -> tuple[str, ...]:
    """One text or a list of them."""
    if not is_list(value):
        return (clean_text(value, place),)
    texts = tuple(clean_each(value, place))
    if not texts:
        raise EmbedScoreError(
            f'{place} is an empty list. Give at least one text, or "" for a blank.'
        )
    return texts


def clean_text(value: object, place: str) -> str:
    if not isinstance(value, str):
        raise EmbedScoreError(
            f'{place} is {describe(value)}, not a text. Give a string, or "" for a blank.'
        )
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise EmbedScoreError(
                f"{place} holds half of a surrogate pair, U+{ord(value[error.start]):04X}, at "
                f"character {error.start + 1}. Remove it, or decode the text again from its source."
            ) from None
    return str.strip(value)


def clean_each(texts: object, name: str) -> Iterator[str]:
    return (clean_text(text, f"{name}[{i}]") for i, text in enumerate(ordered(texts, name)))
