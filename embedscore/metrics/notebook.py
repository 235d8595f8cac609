"""A result as a notebook shows it: the means, and the first rows."""

from collections.abc import Iterable
from html import escape

import numpy as np

from embedscore.errors import printable
from embedscore.metrics.metric import metric_of
from embedscore.metrics.results import Scores

_MOST_ROWS = 8


def first_rows(scores: Scores) -> str:
    metric = metric_of(scores)
    fields = [metric.values(scores, name) for name in metric.field_names]
    flags = {name: metric.values(scores, name) for name in metric.flag_names}
    count = len(scores.empty)
    lines = [_line("th", ["", *metric.field_names, ""])]
    known = [values[~np.isnan(values)] for values in fields]
    means = [f"{values.mean():.4f}" if values.size else "" for values in known]
    totals = ", ".join(f"{rows.sum():,} {name}" for name, rows in flags.items() if rows.any())
    lines.append(_line("th", [f"mean of {count:,}", *means, totals]))
    for row in range(min(count, _MOST_ROWS)):
        notes = [name for name, rows in flags.items() if rows[row]]
        if metric.details and (claims := metric.details_of(scores)[row]):
            weakest = min(claims, key=lambda claim: claim.support)
            notes.append(f"weakest claim, {weakest.support:.2f}: {printable(weakest.text, 80)}")
        numbers = (f"{values[row]:.4f}" for values in fields)
        lines.append(_line("td", [str(row), *numbers, ", ".join(notes)]))
    if count > _MOST_ROWS:
        lines.append(_line("td", ["…"]))
    table = f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>'
    return f"{table}<small>{escape(scores.signature).replace('|', '|<wbr>')}</small>"


def _line(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
