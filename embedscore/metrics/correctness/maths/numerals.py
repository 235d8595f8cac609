"""Reads one number, written in digits or in words."""

import re
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from embedscore.text.languages.language import LETTER, Language

MOST_DIGITS = 4000
_GROUPED = re.compile(
    r"([1-9]\d{0,2}([,.' ])\d{3}(?:\2\d{3}){0,20})(?:(?!\2)[.,](\d+))?(?!\d|[,.]\d|/\d)"
)
_WITH_COMMA = re.compile(r"(?<!\d,)(\d+)(),(\d+)(?![,.]?\d)")
_WITH_POINT = re.compile(r"(\d*)()(?:\.(\d+))?")
_EXPONENT = re.compile(r"[eE]([-+]?\d{1,3})(?!\d)")
_REPEATING = re.compile(r"(\d{1,9})?\.(\d{0,9})\\(?:overline|bar)\{(\d{1,20})\}")
_MULTIPLIERS = ("十", "dozen")
_HALF = re.compile(r"half(?: an?)?\b", re.IGNORECASE)
_AND_A_HALF = re.compile(" and a half", re.IGNORECASE)


class TooLargeError(Exception):
    """A formula is past a limit on its length, its depth or the size of its numbers."""


class Numeral(NamedTuple):
    value: Fraction
    decimals: int = 0  # as written
    mantissa: int | None = None  # its digits as one whole number; None if it is in words


class Style(NamedTuple):
    """How to read what is ambiguous."""

    comma_separates: bool = False  # "1,2" and "1,200" are lists
    comma_is_decimal: bool = False  # "1,200" is less than "1.200"


def in_digits(text: str, start: int, style: Style, language: Language) -> tuple[Numeral, int]:
    """The number that starts here, with any word such as "million", and its end."""
    if found := _REPEATING.match(text, start):
        whole, fixed, period = found[1] or "0", found[2], found[3]
        tail = Fraction(int(period), 10 ** len(period) - 1)
        return Numeral((int(whole + fixed) + tail) / 10 ** len(fixed)), found.end()
    found = _GROUPED.match(text, start)
    if not (found and _is_grouping(found, style)):
        found = None if style.comma_separates else _WITH_COMMA.match(text, start)
    found = found or _WITH_POINT.match(text, start)
    assert found is not None
    decimals = found[3] or ""
    digits = found[1].replace(found[2], "") + decimals
    if len(digits) > MOST_DIGITS:
        raise TooLargeError
    value = Fraction(int(digits), 10 ** len(decimals))
    end = found.end()
    if exponent := _EXPONENT.match(text, end):
        value *= Fraction(10) ** int(exponent[1])
        end = exponent.end()
    elif scale := _patterns(language).scale.match(text, end):
        value *= language.numbers[scale[1].lower()]
        end = scale.end()
    return Numeral(value, len(decimals), int(digits)), end


def _is_grouping(found: re.Match[str], style: Style) -> bool:
    mark = found[2]
    if mark == "," and style.comma_separates:
        return False
    is_ambiguous = mark in ",." and found[1].count(mark) == 1 and not found[3]
    return not is_ambiguous or (mark == ".") == style.comma_is_decimal


def in_words(text: str, start: int, language: Language) -> tuple[Numeral, int] | None:
    """The number that starts here, if any does, and its end."""
    cardinal = _cardinal(text, start, language)
    if not cardinal:
        half = _HALF.match(text, start)
        return (Numeral(Fraction(1, 2)), half.end()) if half else None
    number, end = cardinal
    patterns = _patterns(language)
    if text.startswith("分之", end) and number and (above := _cardinal(text, end + 2, language)):
        number, end = above[0] / number, above[1]
    elif decimals := patterns.decimals.match(text, end):
        words = patterns.first.findall(decimals[1])
        digits = "".join(str(language.numbers.get(word.lower(), 0)) for word in words)
        number, end = number + Fraction(f"0.{digits}"), decimals.end()
    elif part := patterns.denominator.match(text, end):
        number, end = number / language.denominators[part[1].lower()], part.end()
    elif half := _AND_A_HALF.match(text, end):
        number, end = number + Fraction(1, 2), half.end()
    return None if re.match(f"(?i)[{LETTER}]", text[end : end + 1]) else (Numeral(number), end)


def _cardinal(text: str, start: int, language: Language) -> tuple[Fraction, int] | None:
    patterns = _patterns(language)
    total = group = last = 0
    end = start
    while word := (patterns.later if end > start else patterns.first).match(text, end):
        value = language.numbers.get(word["word"].lower(), -1)
        is_german_order = word[0].lower().startswith("und") or word.start("word") == end
        if value >= 1000:
            total += (total % value + group or 1) * value - total % value
            group = 0
        elif value == 100 or word["word"] in _MULTIPLIERS:
            group += (group % value or 1) * value - group % value
        elif end == start or _may_follow(last, value, is_german_order):
            group += value
        else:
            break
        last = value or 10
        end = word.end()
    return (Fraction(total + group), end) if end > start else None


def _may_follow(last: int, value: int, is_german_order: bool) -> bool:
    if value < 10:
        return last % 10 == 0
    return 100 <= last > value or last in (60, 80) or (last < 10 and is_german_order)


class _Patterns(NamedTuple):
    first: re.Pattern[str]
    later: re.Pattern[str]
    scale: re.Pattern[str]
    denominator: re.Pattern[str]
    decimals: re.Pattern[str]


@cache
def _patterns(language: Language) -> _Patterns:
    words = "|".join(sorted(language.numbers, key=len, reverse=True))
    scales = "|".join(
        word for word, value in language.numbers.items() if value >= 100 or word == "dozen"
    )
    ending = f"(?![{LETTER}米克])"  # 千米 is a kilometre
    patterns = (
        f"(?P<word>{words})",
        f"[ -]?(?:(?:{language.and_})[ -]?)?(?P<word>{words})(?![米克](?<=千.))",
        f" ?({scales}){ending}",
        f"[ -]({'|'.join(language.denominators) or '(?!)'})s?{ending}",
        f" ?(?:{language.point})((?: ?(?:{words})){{1,9}})",
    )
    return _Patterns(*(re.compile(each, re.IGNORECASE | re.ASCII) for each in patterns))
