"""The slices of a file: its rows, by their value in one column."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from embedscore.files.columns.cell_text import is_missing
from embedscore.files.columns.roles import Role
from embedscore.files.streams import name_of

NO_VALUE = "(none)"


def slice_column(wanted: str, names: Iterable[str], file: str) -> str:
    return Role("slice", "", "--by").named(wanted).choose(list(names), name_of(file))[0]


def slice_name(value: Any) -> str:
    """7 and "7" are one slice, and so are all the rows with no value."""
    if is_missing(value):
        return NO_VALUE
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def in_order(names: Iterable[str]) -> Sequence[str]:
    """Numbers by size, then texts, then the rows with no value."""

    def place(name: str) -> tuple[bool, float, str]:
        size = math.inf
        with suppress(ValueError):
            size = min(size, float(name))
        return name == NO_VALUE, size, name.casefold()

    return sorted(names, key=place)
