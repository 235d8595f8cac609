"""Cuts a text into the pieces that a view colours."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from embedscore.analysis.explanation import Token


class Piece(NamedTuple):
    text: str
    indices: list[int]  # of its tokens; none for spaces, or for what was cut off
    strength: float = 1.0


def pieces(text: str, tokens: list[Token]) -> Iterator[Piece]:
    """End to end they are the text. Tokens that share a letter or an emoji share a piece."""
    groups: list[tuple[int, int, list[int]]] = []
    for index, token in enumerate(tokens):
        start = token.start
        end = _grapheme_end(text, token.end)
        if groups and token.text and start < groups[-1][1]:
            groups[-1] = groups[-1][0], max(groups[-1][1], end), [*groups[-1][2], index]
        elif token.text:
            groups.append((start, end, [index]))
    at = 0
    for start, end, indices in groups:
        if start > at:
            yield Piece(text[at:start], [])
        strength = sum(tokens[index].strength for index in indices) / len(indices)
        yield Piece(text[start:end], indices, strength)
        at = end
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


def printable(text: str, most: int | None = None) -> str:
    """On one line, and with no character that a terminal would obey."""
    text = text if most is None or len(text) <= most else f"{text[: most - 1]}…"
    return "".join(
        char.encode("unicode_escape").decode()
        if unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") or "\u202a" <= char <= "\u202e"
        else char
        for char in text
    )
