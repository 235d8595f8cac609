"""Results for a terminal, and as JSON."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from embedscore.errors import printable


def table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> str:
    """Columns line up on the right, but for those in `left`."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(index: int, cell: str) -> str:
        gap = " " * (widths[index] - _width(cell))
        return cell + gap if index in left else gap + cell

    return "".join(
        "  ".join(padded(*cell) for cell in enumerate(row)).rstrip() + "\n" for row in cells
    )


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """A column with nothing in it is left out."""
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    header, *body = (list(map(markdown_text, row)) for row in zip(*columns, strict=True))
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))


def markdown_text(text: str) -> str:
    """It stays text, whatever marks it has."""
    return re.sub(r"[\\`*\[\]<>|&~#$]|\b_|_\b|^[-+]\B", r"\\\g<0>", printable(text))


def _width(text: str) -> int:
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in visible)


def as_json(content: Any) -> str:
    return json.dumps(content, allow_nan=False) + "\n"
