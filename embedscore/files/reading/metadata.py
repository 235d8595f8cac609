"""The columns that only the analyses read: systems, ids and ratings."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from embedscore.errors import EmbedScoreError
from embedscore.files.columns.cell_text import is_missing
from embedscore.files.columns.roles import ROLES, Role, plain
from embedscore.files.reading.records import Record
from embedscore.files.streams import name_of
from embedscore.text.chat_templates import last_question
from embedscore.text.rows import QUESTION

SYSTEM = Role("system", "system|sys|model", "--system-field")
ID = Role("id", "id|(?:seg|segment|sample|example|task|question|prompt)_id", "--id-field")
POSITION = "input_position"  # among its system's rows, counting those that were skipped
_NOT_GIVEN = ("na", "n/a", "nan", "none", "null", "-", "#n/a")


def optional_column(role: Role, names: Sequence[str], file: str) -> str | None:
    """The role's own name wins over its other usual ones."""
    if not role.given and not role.matches(names):
        return None
    own = role.named(role.name)
    return (own if not role.given and own.matches(names) else role).choose(names, name_of(file))[0]


def place_of(record: Record, file: str) -> str:
    return f"{name_of(file)}, {record.unit} {record.line}"


def label(value: object, place: str) -> str:
    """A system's name or a row's id. 7 and "7" are one."""
    if is_missing(value):
        raise EmbedScoreError(f"{place} is empty. Fill it in on every row.")
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def id_label(value: object, place: str) -> str:
    """pandas writes 7 as 7.0 once a column has had a gap."""
    key = label(value, place)
    return key.removesuffix(".0") if re.fullmatch(r"-?[0-9]+\.0", key) else key


def question_of(record: Record) -> str:
    """Whether or not the metric reads it. "" if there is none."""
    cells = (record.others[name] for name in _question_columns(tuple(record.others)))
    found = record.row.question or next((each for each in cells if not is_missing(each)), "")
    return " ".join(str(last_question(found)).split())


@lru_cache(maxsize=64)
def _question_columns(names: tuple[str, ...]) -> list[str]:
    return sorted(ROLES[QUESTION].matches(names), key=lambda name: plain(name) != QUESTION.name)


def labels(records: Sequence[Record], role: Role, file: str) -> list[str] | None:
    name = optional_column(role, other_names(records), file)
    if name is None:
        return None
    read = id_label if role.name == ID.name else label
    return [read(r.others.get(name), f"{place_of(r, file)}: {name}") for r in records]


def other_names(records: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(name for record in records for name in record.others))


def numbers(records: Sequence[Record], name: str, file: str) -> list[float]:
    """NaN where there is none. A comma is a decimal mark if some cell leaves no doubt of it."""
    cells: list[Any] = [record.others.get(name) for record in records]
    certain = re.compile(r"\s*[-+−]?(0,\d+|\d*,(\d{1,2}|\d{4,})|\d{4,},\d+)(e[-+]?\d+)?\s*", re.I)
    has_commas = any(isinstance(cell, str) and certain.fullmatch(cell) for cell in cells)
    values = []
    for record, cell in zip(records, cells, strict=True):
        text = str(cell).strip().replace("−", "-")
        if is_missing(cell) or text.lower() in _NOT_GIVEN:
            values.append(math.nan)
            continue
        try:
            value = float(
                cell if isinstance(cell, bool) else text.replace(",", "." if has_commas else ",")
            )
            if not math.isfinite(value) or "_" in text:
                raise ValueError(text)
        except ValueError as error:
            raise EmbedScoreError(
                f"{place_of(record, file)}: {name} is {text[:40]!r}, not plainly a number. "
                "Write it like 3.5, or leave it empty."
            ) from error
        values.append(value)
    return values
