"""Which columns of a table hold what."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from embedscore.errors import EmbedScoreError
from embedscore.text import rows as text

Cells = dict[str, Any]  # a row of a user's table, by column. A cell may hold anything.


class MissingCellError(EmbedScoreError):
    """A row lacks a text. The user may choose to skip such rows."""


class Absent(str):
    """Stands in a cell for which another tool's row has nothing, and says why."""


class Entry(NamedTuple):
    """A row of any table."""

    unit: str  # "line", "row" or "item"
    number: int
    fields: Cells
    is_json: bool = False
    is_grid: bool = False  # from a sheet or a delimited file, which may have totals and notes


def plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lstrip("\ufeff").casefold())


@dataclass(frozen=True, slots=True)
class Role:
    """Something that a command needs from each row."""

    name: str
    usual: str  # a pattern for the column's plain name
    flag: str
    several: bool = False  # whether numbered columns may share it
    given: Sequence[str] = ()
    beside: Sequence[tuple[str, str]] = ()  # a further name, and the column that makes it this

    def named(self, given: str | Sequence[str] | None) -> "Role":
        return replace(self, given=[given] if isinstance(given, str) else given or ())

    def asking(self, column: str) -> str:
        """How a user names this column for the role."""
        if not self.flag.startswith("-"):
            return f"{self.flag}={column!r}"
        return f"{self.flag}{'=' if column.startswith('-') else ' '}{shlex.quote(column)}"

    def stem(self, column: str) -> str | None:
        """The usual name in a column's name, without any number."""
        match = re.fullmatch(rf"({self.usual})s?(?:_?text)?(?:[_.]?#?\d+|_[a-d])?", plain(column))
        return match[1] if match else None

    def matches(self, columns: Collection[str]) -> list[str]:
        if not self.given:
            implied = [name for name, mark in self.beside if name in columns and mark in columns]
            return [column for column in columns if self.stem(column)] or implied
        found = [
            [name] if name in columns else [c for c in columns if plain(c) == plain(name)]
            for name in self.given
        ]
        return [column for group in found for column in group] if all(found) else []

    def choose(self, columns: Collection[str], place: str) -> list[str]:
        found = self.matches(columns)
        if not found:
            missing = [name for name in self.given if not self.named(name).matches(columns)]
            raise MissingCellError(
                f"{place} has no field {(missing or [self.name])[0]!r}, only: {listed(columns)}. "
                f"Name the right one with {self.flag}."
            )
        is_one_kind = self.several and (self.given or len(set(map(self.stem, found))) == 1)
        if len(found) > 1 and not is_one_kind:
            raise EmbedScoreError(
                f"{place} has several fields that could be the {self.name}: {listed(found)}. All "
                f"its fields are: {listed(columns)}. Name the right one with {self.flag}."
            )
        return found


CANDIDATE = Role(
    "candidate",
    "cand(?:idate)?|pred(?:iction|icted)?|hyp(?:othes[ie]s)?|(?:model_|system_)?output|"
    "(?:model_)?response|completion|generat(?:ion|ed)|mt",
    "--candidate-field",
    beside=[("answer", "contexts")],  # RAGAS 0.1
)
REFERENCE = Role(
    "reference", "ref(?:erence)?|target|gold|ground_?truth", "--reference-field", several=True
)
ROLES = {
    text.CANDIDATE: CANDIDATE,
    text.REFERENCE: REFERENCE,
    text.QUESTION: Role("question", "question|prompt|(?:user_)?input", "--question-field"),
    text.CHECKER: Role("checker", "checker", "--checker-field"),
    text.SOURCE: Role(
        "source", "source|(?:retrieved_)?context|document", "--source-field", several=True
    ),
}


def listed(columns: Collection[str]) -> str:
    shown = [
        repr(column if len(column) <= 200 else f"{column[:40]}…") for column in list(columns)[:40]
    ]
    return ", ".join(shown) + (" and more" if len(columns) > 40 else "") or "none"
