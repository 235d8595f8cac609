"""A cell -> its text, as it was typed."""

import math
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any

from embedscore.errors import EmbedScoreError, describe
from embedscore.files import limits
from embedscore.files.columns.roles import Absent, Cells, MissingCellError
from embedscore.text.rows import clean_text


class TypedNumber(float):
    """A number that remembers how it was written."""

    text: str

    def __new__(cls, text: str) -> "TypedNumber":
        number = super().__new__(cls, text)
        number.text = text
        return number


def text_of(value: object, place: str) -> str:
    if value is None or value != value:
        raise MissingCellError(
            f'{place} is {describe(value)}, not a text. Give a string, or "" for a blank.'
        )
    if isinstance(value, TypedNumber):
        value = value.text
    elif isinstance(value, bool):
        value = str(value).lower()
    elif isinstance(value, int | float | Decimal):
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
            raise MissingCellError(f'{place}: {name} is an empty list. Give a text, or "".')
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


def others_of(row: Cells, used: Collection[str]) -> Cells:
    return {name: _as_json(value) for name, value in row.items() if name not in used}


def _as_json(value: Any) -> Any:
    if isinstance(value, Absent):
        return None
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if value is None or isinstance(value, str | int):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
