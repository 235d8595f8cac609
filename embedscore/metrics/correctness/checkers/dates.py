"""Dates, years and times of day."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from embedscore.metrics.correctness.checkers.base import Checker, Mention, Problem
from embedscore.text.languages.detection import ANY_LANGUAGE
from embedscore.text.languages.language import Language, whole

_YEAR = r"(?P<year>[12]\d{3})"
_DAY = r"(?P<day>[0-3]?\d)"
_TIME = re.compile(
    r"(?<![\d:.])(?P<hour>[0-2]?\d)(?:[:h](?P<minute>[0-5]\d))?(?![\d:])"
    r"(?: ?(?P<half>[ap])\.? ?m\b\.?|(?(minute)|(?!)))",
    re.IGNORECASE,
)


class Date(NamedTuple):
    """0 stands for a part that is not given."""

    year: int
    month: int
    day: int


class _Found(NamedTuple):
    start: int
    end: int
    readings: list[Date]  # two for 3/4/2020, with the month first and then the day


def pick(problem: Problem) -> Checker | None:
    reference = problem.reference
    if len(reference) > 40 or not re.search(r"\d", reference):
        return None
    time = _TIME.fullmatch(reference)
    is_a_ratio = whole(problem.language.asks_for_a_ratio).search(problem.question)
    if time and (problem.is_forced or not is_a_ratio):
        return Checker("time", partial(_times, _minutes(time)))
    is_a_year = problem.is_forced or whole(problem.language.asks_for_a_year).search(
        problem.question
    )
    if reference.isdigit() and not is_a_year:
        return None
    found = list(_dates(reference))
    if len(found) != 1 or reference[: found[0].start].strip().lower() not in ("", "in", "on"):
        return None
    if reference[found[0].end :]:
        return None
    known = {each.readings[0] for each in _dates(problem.question[-2000:])}
    return Checker("date", partial(_mentions, found[0].readings, known))


def _mentions(right: list[Date], known: set[Date], text: str, _: Language) -> list[Mention]:
    mentions = []
    for start, end, readings in _dates(text):
        if len(readings) == len(right):  # then both are written in the same order
            verdicts = [_agrees(right[0], readings[0])]
        else:
            verdicts = [_agrees(a, b) for a in right for b in readings]
        matches = True if True in verdicts else verdicts[0]
        mentions.append(Mention(start, end, matches, is_weak=readings[0] in known))
    return mentions


def _agrees(right: Date, given: Date) -> bool | None:
    """None if it is only less exact."""
    parts = [(a, b) for a, b in zip(right, given, strict=True) if a]
    if any(b and a != b for a, b in parts):
        return False
    return all(b for _, b in parts) or None


def _dates(text: str) -> Iterator[_Found]:
    found = []
    for pattern in _patterns():
        for each in pattern.finditer(text):
            if readings := _readings(each.groupdict()):
                found.append(_Found(*each.span(), readings))
                text = text[: each.start()] + " " * len(each[0]) + text[each.end() :]
    return iter(sorted(found))


def _readings(parts: dict[str, str]) -> list[Date]:
    year, day = (int(parts.get(name) or 0) for name in ("year", "day"))
    month = parts.get("month") or "0"
    if not month.isdigit():
        names = enumerate(ANY_LANGUAGE.months, 1)
        month = next(str(number) for number, name in names if whole(name).fullmatch(month))
    readings = [Date(year, int(month), day)]
    if parts.get("mark"):
        readings = [*(readings if parts["mark"] != "." else ()), Date(year, day, int(month))]
    return [each for each in dict.fromkeys(readings) if each.month <= 12 and each.day <= 31]


@cache
def _patterns() -> list[re.Pattern[str]]:
    """The most exact first."""
    month = rf"(?<![a-z])(?P<month>{'|'.join(ANY_LANGUAGE.months)})(?![a-z])\.?"
    of = "(?: of| de|,)?"
    patterns = (
        rf"{_YEAR} ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?{_DAY}(?: ?[日号])?",
        rf"{_YEAR} ?年 ?(?P<month>\d\d?) ?月",
        rf"(?P<month>\d\d?) ?月 ?{_DAY} ?[日号]",
        rf"(?P<month>\d\d?)(?P<mark>[-/.]){_DAY}(?P=mark){_YEAR}",
        rf"{_DAY}(?:\.|er)?{of} {month}(?:{of} {_YEAR})?",
        rf"{month} (?:the )?{_DAY}(?!\d)(?:,? {_YEAR})?",
        rf"{month}{of} {_YEAR}",
        rf"{_YEAR}(?: ?年)?",
    )
    return [re.compile(rf"(?<!\d)(?<!\d[.,]){p}(?![\ds]|[.,]\d{{3}})", re.I) for p in patterns]


def _times(right: int, text: str, _: Language) -> list[Mention]:
    """ "3:00" may be 3 pm."""
    mentions = []
    for found in _TIME.finditer(text):
        is_open = not found["half"] and _minutes(found) + 720 == right
        mentions.append(Mention(*found.span(), None if is_open else _minutes(found) == right))
    return mentions


def _minutes(found: re.Match[str]) -> int:
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "p")
    return 60 * hour + int(found["minute"] or 0)
