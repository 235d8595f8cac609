"""A result as a notebook shows it: the means, and the first rows."""

from collections.abc import Iterable, Mapping
from html import escape
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]

_MOST_ROWS = 8


def first_rows(fields: Arrays, flags: Arrays, notes: Iterable[str], signature: str) -> str:
    count = len(flags["empty"])
    lines = [_line("th", ["", *fields, ""])]
    known = [values[~np.isnan(values)] for values in fields.values()]
    means = [f"{values.mean():.4f}" if values.size else "" for values in known]
    totals = ", ".join(f"{rows.sum():,} {name}" for name, rows in flags.items() if rows.any())
    lines.append(_line("th", [f"mean of {count:,}", *means, totals]))
    for row, note in zip(range(min(count, _MOST_ROWS)), chain(notes, repeat("")), strict=False):
        remarks = [*(name for name, rows in flags.items() if rows[row]), note]
        numbers = (f"{values[row]:.4f}" for values in fields.values())
        lines.append(_line("td", [str(row), *numbers, ", ".join(filter(None, remarks))]))
    if count > _MOST_ROWS:
        lines.append(_line("td", ["…"]))
    table = f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>'
    return f"{table}<small>{escape(signature).replace('|', '|<wbr>')}</small>"


def _line(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
