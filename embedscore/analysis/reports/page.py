"""Tables, charts and marked texts as one HTML page that needs no other file."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

from embedscore.errors import printable

_MOST_PLAIN = 20_000  # of a text that has no tokens to mark


class Mark(NamedTuple):
    """A stretch of a text. One with `tokens` is coloured by how well they matched."""

    text: str
    is_cut: bool = False
    tokens: str = ""  # their names, which the script pairs with `match`
    match: str = ""
    tip: str = ""
    gap: float = 0.0
    is_weak: bool = False


class MarkedText(NamedTuple):
    name: str
    marks: list[Mark]
    kind: str = ""  # a class in the style sheet


class Card(NamedTuple):
    """One candidate with its reference."""

    title: str
    score: str
    sides: list[MarkedText]
    words: Mapping[str, list[str]] = {}
    notes: Sequence[str] = ()
    claims: Sequence[object] = ()  # each with its marks, and its evidence


class Bar(NamedTuple):
    name: str
    outcome: str
    label: str
    low: float
    middle: float
    high: float
    kind: str  # a class in the style sheet


class Chart(NamedTuple):
    caption: str
    ticks: list[str]
    bars: list[Bar]
    has_zero: bool  # in its middle


class Plot(NamedTuple):
    """Shares by threshold."""

    places: list[float]  # rising
    lines: Mapping[str, list[float]]
    mark: float | None

    def across(self, place: float) -> float:
        """In percent of the width."""
        first, last = self.places[0], self.places[-1]
        return round(min(max(100 * (place - first) / ((last - first) or 1), 0), 100), 2)

    def points(self, name: str) -> str:
        """A value holds from just past the place before it."""
        places = list(map(self.across, self.places))
        steps = zip([0, *places], places, self.lines[name], strict=False)
        return " ".join(f"{x},{100 - 100 * y:.1f}" for *ends, y in steps for x in ends)


class Panel(NamedTuple):
    """A part of a report, above the cards."""

    heading: str
    table: Sequence[Sequence[str]]  # its first row is the header
    chart: Chart | None = None
    plot: Plot | None = None


def page(
    title: str,
    sections: Mapping[str, Sequence[Card]],
    signature: str,
    *,
    has_legend: bool,
    verdict: str = "",
    panels: Sequence[Panel] = (),
    note: str = "",
) -> str:
    """`sections` has the cards under each heading."""
    script = (files(__package__) / "templates" / "page.js").read_text("utf-8")
    return render(
        "page.html",
        title=title,
        verdict=verdict,
        panels=panels,
        note=note,
        has_legend=has_legend,
        sections=sections,
        signature=signature,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def render(template: str, **values: object) -> str:
    """A template escapes all that it is given."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(printable=printable, visible=visible)
    return environment.get_template(template).render(values)


def plain_card(title: str, score: str, candidate: str, references: Sequence[str]) -> Card:
    texts = [("Candidate", candidate), *(("Reference", text) for text in references)]
    sides = [MarkedText(name, [Mark(visible(text[:_MOST_PLAIN]))]) for name, text in texts]
    return Card(title, score, sides)


def visible(text: str) -> str:
    return "".join(char if char in "\n\t" else printable(char) for char in text)
