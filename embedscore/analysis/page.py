"""Explanations as one HTML page that needs no other file."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

from embedscore.analysis.chart import Chart
from embedscore.analysis.explanation import WEAK, Explanation, Token
from embedscore.analysis.marks import pieces
from embedscore.errors import printable
from embedscore.metrics.results import Claim

SUPPORTED = 0.5  # the least support of a claim that is shown as supported
_MOST_CUT = 400  # characters shown of what lies past the window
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


class Side(NamedTuple):
    name: str
    marks: list[Mark]
    kind: str = ""  # a class in the style sheet


class Card(NamedTuple):
    """One candidate with its reference."""

    title: str
    score: str
    sides: list[Side]
    words: Mapping[str, list[str]] = {}
    notes: Sequence[str] = ()
    claims: Sequence[Claim] = ()


class Panel(NamedTuple):
    """A part of a report, above the cards."""

    heading: str
    table: Sequence[Sequence[str]]  # its first row is the header
    chart: Chart | None = None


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
    script = (files("embedscore.analysis") / "templates" / "page.js").read_text("utf-8")
    return _render(
        "page.html",
        title=title,
        verdict=verdict,
        panels=panels,
        note=note,
        has_legend=has_legend,
        sections=sections,
        signature=signature,
        supported=SUPPORTED,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def in_a_notebook(explanation: Explanation) -> str:
    """With inline styles, so that none reaches the notebook's other cells."""
    return _render("notebook.html", card=card("", explanation))


def _render(template: str, **values: object) -> str:
    """A template escapes all that it is given."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("embedscore.analysis"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(printable=printable, visible=_visible)
    return environment.get_template(template).render(values)


def card(title: str, explanation: Explanation) -> Card:
    best = explanation.best
    candidate = _marks(best.candidate, best.candidate_tokens, best.reference_tokens, "c", "r")
    reference = _marks(best.reference, best.reference_tokens, best.candidate_tokens, "r", "c")
    return Card(
        title,
        summary(explanation),
        [Side("Candidate", list(candidate), "added"), Side("Reference", list(reference), "lost")],
        {"Left out": best.left_out, "Added": best.added},
        notes(explanation),
    )


def plain_card(title: str, score: str, candidate: str, references: Sequence[str]) -> Card:
    texts = [("Candidate", candidate), *(("Reference", text) for text in references)]
    sides = [Side(name, [Mark(_visible(text[:_MOST_PLAIN]))]) for name, text in texts]
    return Card(title, score, sides)


def claims_card(title: str, score: str, claims: Sequence[Claim]) -> Card:
    return Card(title, score, [], notes=[] if claims else ["There is no claim."], claims=claims)


def summary(explanation: Explanation) -> str:
    return (
        f"F1 {explanation.f1:.4f}, precision {explanation.precision:.4f}, "
        f"recall {explanation.recall:.4f}"
    )


def notes(explanation: Explanation) -> list[str]:
    found = []
    winners = explanation.winners
    count = len(explanation.alignments)
    if count > 1:
        found.append(f"This is reference {winners['f1'] + 1} of {count}, which gave the F1.")
        found[0] += "".join(
            f" Reference {index + 1} gave the {name}."
            for name, index in winners.items()
            if index != winners["f1"]
        )
    if explanation.truncated:
        found.append("Text past the window was not scored. --overflow window scores all of it.")
    if not explanation.best.candidate_tokens:
        found.append("One side is blank.")
    return found


def _marks(
    text: str, tokens: list[Token], others: list[Token], side: str, other_side: str
) -> Iterator[Mark]:
    for piece in pieces(text, tokens):
        if not piece.indices:
            more = "…" if len(piece.text) > _MOST_CUT else ""
            yield Mark(_visible(piece.text[:_MOST_CUT]) + more, is_cut=bool(piece.text.strip()))
            continue
        own = [tokens[index] for index in piece.indices]
        tips = (
            f"best match {others[token.match].text or '(start or end)'!r}, "
            f"similarity {token.similarity:.3f}, weight {token.weight:.3f}"
            for token in own
        )
        yield Mark(
            _visible(piece.text),
            tokens=" ".join(f"{side}{index}" for index in piece.indices),
            match=f"{other_side}{own[0].match}",
            tip="\n".join(tips),
            gap=1 - piece.strength,
            is_weak=piece.strength < WEAK,
        )


def _visible(text: str) -> str:
    return "".join(char if char in "\n\t" else printable(char) for char in text)
