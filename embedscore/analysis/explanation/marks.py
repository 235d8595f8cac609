"""Cuts a text into the pieces that a view colours."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from embedscore.analysis.explanation.alignment import WEAK, Token
from embedscore.analysis.reports.page import Mark, visible

_MOST_CUT = 400  # characters shown of what lies past the window


class Piece(NamedTuple):
    text: str
    indices: list[int]  # of its tokens; none for spaces, or for what was cut off
    strength: float = 1.0


@dataclass(slots=True)
class _Group:
    start: int
    end: int
    indices: list[int]


def pieces(text: str, tokens: list[Token]) -> Iterator[Piece]:
    """End to end they are the text. Tokens that share a letter or an emoji share a piece."""
    groups: list[_Group] = []
    for index, token in enumerate(tokens):
        if not token.text:
            continue
        if not groups or token.start >= groups[-1].end:
            groups.append(_Group(token.start, token.start, []))
        group = groups[-1]
        group.indices.append(index)
        if token.end > group.end:
            group.end = _grapheme_end(text, token.end)
    at = 0
    for group in groups:
        if group.start > at:
            yield Piece(text[at : group.start], [])
        strength = sum(tokens[index].strength for index in group.indices) / len(group.indices)
        yield Piece(text[group.start : group.end], group.indices, strength)
        at = group.end
    if at < len(text):
        yield Piece(text[at:], [])


def _grapheme_end(text: str, end: int) -> int:
    def is_flag_letter(at: int) -> bool:
        return 0 <= at < len(text) and "\U0001f1e6" <= text[at] <= "\U0001f1ff"

    while 0 < end < len(text) and (
        unicodedata.category(text[end])[0] == "M"
        or "\u200d" in text[end - 1 : end + 1]
        or "\U0001f3fb" <= text[end] <= "\U0001f3ff"
        or (is_flag_letter(end - 1) and is_flag_letter(end))
    ):
        end += 1
    return end


def marks(
    text: str, tokens: list[Token], others: list[Token], side: str, other_side: str
) -> Iterator[Mark]:
    for piece in pieces(text, tokens):
        if not piece.indices:
            more = "…" if len(piece.text) > _MOST_CUT else ""
            yield Mark(visible(piece.text[:_MOST_CUT]) + more, is_cut=bool(piece.text.strip()))
            continue
        own = [tokens[index] for index in piece.indices]
        tips = (
            f"best match {others[token.match].text or '(start or end)'!r}, "
            f"similarity {token.similarity:.3f}, weight {token.weight:.3f}"
            for token in own
        )
        yield Mark(
            visible(piece.text),
            tokens=" ".join(f"{side}{index}" for index in piece.indices),
            match=f"{other_side}{own[0].match}",
            tip="\n".join(tips),
            gap=1 - piece.strength,
            is_weak=piece.strength < WEAK,
        )
