"""An alignment as a heat map. Needs the `analysis` extra."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure

from embedscore.analysis.explanation.alignment import Alignment
from embedscore.errors import EmbedScoreError, printable, warn

_FALLBACKS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Noto Sans Arabic"),
    *("Noto Sans Devanagari", "Noto Sans Thai", "Noto Emoji", "Segoe UI Emoji", "Arial Unicode MS"),
)
# Tokens a side.
_MOST_LABELS = 80
_MOST_NUMBERS = 20


@contextmanager
def style(*, keeps_text: bool = False) -> Iterator[None]:
    """Draw and save in this. With `keeps_text`, the viewer's fonts matter, and not ours."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    settings: Any = {
        "font.family": ["DejaVu Sans", *(name for name in _FALLBACKS if name in installed)],
        "text.parse_math": False,  # users' text is never mathematics
        "text.usetex": False,
        "svg.fonttype": "none",
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        yield
    if not keeps_text and any("Glyph" in str(warning.message) for warning in caught):
        warn(
            "matplotlib knows no font for some characters, and drew boxes. svg and html show them."
        )


def draw(figure: Figure, alignment: Alignment, baseline: float | None = None) -> None:
    """With `baseline`, the cosines are rescaled by it."""
    if alignment.cosines is None:
        raise EmbedScoreError(
            "A pair with a blank side, or with over four million pairs of tokens, has no heat map. "
            "Choose another row, or write html."
        )
    sides = alignment.candidate_tokens, alignment.reference_tokens
    rows, columns = ([i for i, token in enumerate(side) if token.text] for side in sides)
    if not (rows and columns):
        rows, columns = (list(range(len(side))) for side in sides)
    values = alignment.cosines[np.ix_(rows, columns)]
    if baseline is not None:
        values = (values - baseline) / (1 - baseline)
    has_numbers = max(values.shape) <= _MOST_NUMBERS
    cell = 0.42 if has_numbers else 0.17
    height, width = (min(count * cell, _MOST_LABELS * 0.17) for count in values.shape)
    figure.set_size_inches(max(width + 2.6, 5), max(height + 1.8, 3))
    figure.set_layout_engine("constrained")
    axes = figure.add_subplot()
    low = min(float(np.median(values)), 0.9)
    image = axes.imshow(values, cmap="Blues", vmin=low, vmax=1, aspect="auto")
    figure.colorbar(image, label="cosine" if baseline is None else "rescaled cosine", extend="min")
    for axis, name, side, shown in zip(
        (axes.yaxis, axes.xaxis), ("Candidate", "Reference"), sides, (rows, columns), strict=True
    ):
        axis.set_label_text(name if len(shown) <= _MOST_LABELS else f"{name}, by token")
        if len(shown) <= _MOST_LABELS:
            axis.set_ticks(range(len(shown)), [printable(side[i].text, 16) for i in shown], size=9)
    axes.tick_params("x", labelrotation=90 if len(columns) <= _MOST_LABELS else 0)
    if has_numbers:
        for (y, x), value in np.ndenumerate(values):
            ink = "white" if value > (low + 1) / 2 else "black"
            axes.text(x, y, f"{value:.2f}", ha="center", va="center", size=7, color=ink)
    figure.suptitle(
        f"P {alignment.precision:.3f}   R {alignment.recall:.3f}   F1 {alignment.f1:.3f}"
    )


def picture(alignment: Alignment, form: str) -> bytes:
    figure = Figure()
    buffer = io.BytesIO()
    with style(keeps_text=form == "svg"):
        draw(figure, alignment)
        figure.savefig(buffer, format=form, dpi=120)
    return buffer.getvalue()
