"""Finds the formulas in a plain text."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import groupby
from typing import NamedTuple

from embedscore.metrics.correctness.maths.budget import spend
from embedscore.metrics.correctness.maths.numerals import Numeral
from embedscore.metrics.correctness.maths.parser import RELATIONS, UnreadableError, parse
from embedscore.metrics.correctness.maths.tokens import (
    CLOSING,
    FUNCTION,
    NUMBER,
    OPENING,
    SYMBOL,
    UNIT,
    WORD,
    Context,
    Token,
    tokenize,
)
from embedscore.metrics.correctness.maths.trees import Node
from embedscore.text.languages.language import whole

_JOINERS = (",", ";", "or", "and")
_CANNOT_START = (*_JOINERS, *CLOSING, "=", "≈", ":", "*", "/", "!", "%", "°", "^", "_", "…")
_CANNOT_END = (*_JOINERS, *OPENING, ":", "-", "*", "=", "_")
_VALUES = (NUMBER, SYMBOL, "∞", "∅", "ℝ")
_FEW_DIGITS = re.compile("[0-9]{1,18}")


class Formula(NamedTuple):
    start: int
    end: int
    tree: Node | None  # None if it is unreadable
    unit: str = ""  # or any other word that follows it
    end_of_unit: int = 0
    is_in_words: bool = False
    is_a_name: bool = False  # it has only letters, as when a sentence speaks of x or of f(x)
    units: tuple[str, ...] = ()  # all of them, as a list may have several


def find_formulas(text: str, context: Context, keeps_lists: bool) -> list[Formula]:
    """Unless it `keeps_lists`, each item of a list is a formula of its own."""
    if _FEW_DIGITS.fullmatch(text):  # as most answers are
        number = Numeral(Fraction(int(text)), mantissa=int(text))
        return [Formula(0, len(text), Node("number", (), number), end_of_unit=len(text))]
    spend(2 * len(text))
    formulas = []
    for run in _runs(tokenize(text, context), context, keeps_lists):
        tokens = _trimmed([each for each in run if each.kind not in (UNIT, "money")])
        if not any(each.kind in _VALUES for each in tokens):
            continue
        tree = None
        with suppress(UnreadableError):
            tree = parse(tokens)
        units = [each.text for each in run if each.kind in (UNIT, "money")]
        formulas.append(
            Formula(
                tokens[0].start,
                tokens[-1].end,
                tree,
                next(iter(units if run[0].kind == "money" else reversed(units)), ""),
                max([tokens[-1].end, *(each.end for each in run if each.kind == UNIT)]),
                is_in_words=not any(each.text for each in tokens if each.kind in _VALUES),
                is_a_name=all(each.kind in (SYMBOL, "(", ")", ",") for each in tokens),
                units=tuple(units),
            )
        )
    return formulas


def _runs(tokens: Sequence[Token], context: Context, keeps_lists: bool) -> Iterator[list[Token]]:
    """The stretches between words. What follows "for" or "where" only qualifies a statement."""
    qualifiers = whole(context.language.qualifiers)
    is_after_a_statement = False
    for is_words, group in groupby(tokens, lambda token: token.kind == WORD):
        run = list(group)
        if not is_words:
            is_after_a_statement = any(each.kind in RELATIONS for each in run)
            yield from _split(run, keeps_lists)
        elif is_after_a_statement and qualifiers.fullmatch(run[0].text):
            return


def _split(run: Sequence[Token], keeps_lists: bool) -> Iterator[list[Token]]:
    part: list[Token] = []
    depth = 0
    for token, following in zip(run, [*run[1:], run[-1]], strict=True):
        depth = max(0, depth + (token.kind in OPENING) - (token.kind in CLOSING))
        last = part[-1].kind if part else ""
        is_adjacent = token.kind == NUMBER and following.kind != "/" and last in (NUMBER, UNIT)
        is_adjacent = is_adjacent and not any(each.kind == "_" for each in part[-2:])
        is_new = last == UNIT and _starts_anew(part[-1], token)
        is_spelt_out = last == following.kind == NUMBER and not (following.text and part[-1].text)
        is_aside = token.kind == "(" and (
            last == UNIT or following.kind in ("or", "≈") or is_spelt_out
        )
        is_label = token.kind == ":" and not (last == NUMBER and following.start == token.end)
        if is_adjacent and keeps_lists:
            part.append(token._replace(kind=","))
        elif is_adjacent or is_new or is_aside or (is_label and not depth and last != NUMBER):
            yield part
            part, depth = [], 0
        elif token.kind in _JOINERS and not (keeps_lists or depth):
            yield part
            part = []
        part.append(token)
    yield part


def _starts_anew(unit: Token, token: Token) -> bool:
    """In "by 3 gives x = 2", the word after the number is no unit within one formula."""
    is_a_word = len(unit.text) > 3 or "一" <= unit.text[:1] <= "鿿"
    return is_a_word and token.kind in (SYMBOL, FUNCTION, NUMBER)


def _trimmed(tokens: list[Token]) -> list[Token]:
    """Without the punctuation of the sentence around it."""
    balance = sum((each.kind in OPENING) - (each.kind in CLOSING) for each in tokens)
    start, end = 0, len(tokens)
    while start < end:
        first, last = tokens[start].kind, tokens[end - 1].kind
        if first in _CANNOT_START or (first in OPENING and balance > 0):
            balance -= (first in OPENING) - (first in CLOSING)
            start += 1
        elif last in _CANNOT_END or (last in CLOSING and balance < 0):
            balance -= (last in OPENING) - (last in CLOSING)
            end -= 1
        else:
            break
    return tokens[start:end]
