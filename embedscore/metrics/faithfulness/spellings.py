"""Writes a claim's dates and quantities as its sources do, where they are the same."""

import re
from collections.abc import Sequence
from functools import cached_property
from types import ModuleType

from embedscore.metrics.correctness.checkers import dates, formulas
from embedscore.metrics.correctness.checkers.base import Problem
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.text.languages.english import ENGLISH

_MONTH = f"(?:{'|'.join(ENGLISH.months)})"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_VALUES: dict[ModuleType, re.Pattern[str]] = {  # by the checker that reads them
    dates: re.compile(
        rf"\b(?:\d{{4}}-\d\d-\d\d|{_DAY} (?:of )?{_MONTH},? \d{{4}}|{_MONTH}\.? {_DAY},? \d{{4}}"
        r"|\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d(?! ?[ap]\.?m))\b",
        re.IGNORECASE,
    ),
    formulas: re.compile(
        r"(?<![\w.,:])\d[\d,]{0,14}(?:\.\d{1,6})? ?(?:[kcm]?m|[km]?g|ml|(?:kilo|centi|milli)?"
        r"(?:met(?:re|er)|gram|lit(?:re|er))s?|hours?|minutes?|seconds?|days?|weeks?|[mb]illion)\b"
        r"|(?<![\w.,:])\d{1,3}(?:,\d{3}){2,4}\b"
    ),
}
_MOST_VALUES = 40  # of a kind, in a row's sources
_MOST_RESPELT = 20  # in an answer


class Spellings:
    def __init__(self, sources: Sequence[str]) -> None:
        self._text = " ".join(sources)
        self._left = _MOST_RESPELT

    @cached_property
    def _given(self) -> dict[ModuleType, list[str]]:
        found = {kind: dict.fromkeys(each.findall(self._text)) for kind, each in _VALUES.items()}
        return {kind: list(its)[:_MOST_VALUES] for kind, its in found.items()}

    def respelt(self, claim: str) -> str:
        for kind, pattern in _VALUES.items():
            for value in dict.fromkeys(pattern.findall(claim)):
                if self._left and value not in self._text and self._given[kind]:
                    self._left -= 1
                    claim = claim.replace(value, self._same(kind, value))
        return claim

    def _same(self, kind: ModuleType, value: str) -> str:
        """A bare number is the same as any amount to a checker, and so is not tried against one."""
        checker = kind.pick(Problem(plain(value), "", ENGLISH))
        others = [each for each in self._given[kind] if _has_a_unit(each) == _has_a_unit(value)]
        for other in others if checker else ():
            if any(each.matches for each in checker.mentions(plain(other), ENGLISH)):
                return other
        return value


def _has_a_unit(value: str) -> bool:
    return value[-1].isalpha() and not re.search(r"(?i)illion$|\d ?[ap]m$", value)
