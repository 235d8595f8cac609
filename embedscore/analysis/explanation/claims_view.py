"""A row's claims, for a page and for a terminal."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from embedscore.analysis.explanation.claim_marks import Piece, marked_claim
from embedscore.analysis.explanation.terminal_view import wrapped
from embedscore.analysis.reports.page import Card, Mark, MarkedText, visible
from embedscore.metrics.faithfulness.claims import Claim

_NO_CLAIM = "The candidate has no claim."
_COLOURS = {"supported": "32", "contradicted": "1;31", "unsupported": "1;33"}
_INDENT = 29
_OPENING, _CLOSING = "«»"


class Claims(NamedTuple):
    claims: Sequence[Claim]
    question: str = ""


def claims_card(title: str, score: str, row: Claims) -> Card:
    sides = [MarkedText("Question", [Mark(visible(row.question[-2000:]))])] if row.question else []
    marked = list(map(marked_claim, row.claims))
    return Card(title, score, sides, notes=[] if marked else [_NO_CLAIM], claims=marked)


def claim_lines(row: Claims, colour: bool) -> str:
    lines = [wrapped("  question", row.question, _INDENT)] if row.question else []
    for each in map(marked_claim, row.claims):
        claim = each.claim
        whose = "" if claim.passage is None else f" in source {claim.passage + 1}"
        label = f"{'closest' if claim.verdict == 'unsupported' else 'evidence'}{whose}"
        head = wrapped(f"  {claim.support:.2f} {each.label}", _bracketed(each.text), _INDENT)
        # All of a supported claim's evidence would be marked.
        evidence = _bracketed(each.evidence) if claim.verdict == "contradicted" else claim.evidence
        tail = wrapped(f"       {label}", evidence or "(no source)", _INDENT)
        if colour:
            start = f"\x1b[{_COLOURS.get(claim.verdict, '0')}m"
            head = f"{start}{head[:_INDENT]}\x1b[0m{head[_INDENT:]}"
            marks = f"{_OPENING}[^{_CLOSING}]*{_CLOSING}"
            head, tail = (re.sub(marks, f"{start}\\g<0>\x1b[0m", text) for text in (head, tail))
        lines += [head, tail]
    return "".join(f"{line}\n" for line in lines) + ("" if row.claims else f"  {_NO_CLAIM}\n")


def _bracketed(pieces: Sequence[Piece]) -> str:
    return "".join(
        f"{_OPENING}{text}{_CLOSING}" if is_marked else text for text, is_marked in pieces
    )
