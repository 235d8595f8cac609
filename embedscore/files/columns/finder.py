"""Finds each role's fields in a file, or says which to name."""

import re
from collections.abc import Sequence
from functools import lru_cache

from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.nested_paths import texts_inside, with_paths
from embedscore.files.columns.roles import (
    REFERENCE,
    ROLES,
    Cells,
    Entry,
    MissingCellError,
    Role,
    listed,
)
from embedscore.files.streams import name_of
from embedscore.text.rows import SOURCE

_NAMES_A_TEXT = re.compile("answer|text|content|summar|translation|label|expected|solution|repl")
_NAMES_A_LABEL = re.compile(r"(.*_)?((uu)?ids?|idx|index|hash|type|role|model|name|reason|status)")


class FieldFinder:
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
            try:
                self._first = self._choose(entry)
            except MissingCellError as error:
                lacking = next(role for role in self.roles if not role.matches(entry.fields))
                raise MissingCellError(f"{error}{_suggestion(lacking, entry.fields)}") from None
        return self._find(tuple(entry.fields))

    def _choose(self, entry: Entry) -> list[list[str]]:
        names = list(entry.fields)
        # A JSON row with exactly our own names means those, whatever else it holds.
        if entry.is_json and all(r.name in names and not r.given for r in self.roles):
            self._is_fixed = True
            rivals = [n for role in self.roles for n in role.matches(names) if n != role.name]
            if rivals:
                warn(
                    f"{name_of(self._file)} is read by its fields "
                    f"{listed([role.name for role in self.roles])}, and not by {listed(rivals)}. "
                    f"To choose, use {' or '.join(role.flag for role in self.roles)}."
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


def likelihood(role: Role, path: str, length: int) -> tuple[bool, bool, int]:
    """How likely it is that the text at this path is the role's."""
    steps = path.lower().split(".")
    if _NAMES_A_LABEL.fullmatch(steps[-1]):
        return False, False, -1
    return bool(role.stem(steps[-1])), bool(_NAMES_A_TEXT.search(path.lower())), length


def to_a_text(role: Role, cells: Cells, path: str) -> str:
    """The path to the first of a list of texts, for a role that takes only one."""
    is_list = isinstance(with_paths(cells, [path]).get(path), list)
    return f"{path}.0" if is_list and not role.several else path


def _suggestion(role: Role, cells: Cells) -> str:
    """For a row in which the role's column was not found."""
    paths = dict(texts_inside(cells))
    nested = [path for path in paths if path not in cells]
    text = f" Inside its fields are: {listed(nested)}." if nested else ""
    rivals = [other for other in ROLES.values() if other.name != role.name]
    likely = [
        path
        for path in paths
        if any(likelihood(role, path, 0)[:2])
        and not any(other.stem(step) for other in rivals for step in path.split("."))
    ]
    if role.name == REFERENCE.name and isinstance(cells.get("messages"), list):
        return f" If the last of its messages is the reference, add {role.asking('messages')}"
    if role.flag == REFERENCE.flag and not role.given:
        if ROLES[SOURCE].matches(cells):
            return f"{text} To check the texts against their sources, add --metric faithfulness"
        text += " References in another file go by -c CANDIDATES -r REFERENCES."
    if likely:
        best = max(likely, key=lambda path: likelihood(role, path, paths[path]))
        text += f" Perhaps: {role.asking(to_a_text(role, cells, best))}"
    return text
