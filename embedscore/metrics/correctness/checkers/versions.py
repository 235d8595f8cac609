"""Numbers that are names, such as versions: 3.10 is not 3.1."""

import re
from functools import partial

from embedscore.metrics.correctness.checkers.base import Checker, Mention, Problem
from embedscore.text.languages.language import Language, whole

_VERSION = re.compile(r"(?<![\d.])\d{1,9}(?:\.\d{1,9}){1,5}")
_NAMED = re.compile(
    r"(?:(?P<name>[A-Z]\w*(?: \w+)?|[a-z]+[A-Z]\w*) |(?P<mark>[vV]|version )|)([\d.]+)"
)
_GROUPED = re.compile(r"\d{1,3}(\.\d{3})+")


def pick(problem: Problem) -> Checker | None:
    found = _NAMED.fullmatch(problem.reference)
    if not (found and _VERSION.fullmatch(found[3])) or _GROUPED.fullmatch(found[3]):
        return None
    name = found["name"] or ""
    if whole(f"{problem.language.small_words}|about|approximately|rs|usd").match(name):
        return None
    is_asked_for = whole(problem.language.asks_for_a_version).search(problem.question)
    if not (name or found["mark"] or is_asked_for or problem.is_forced or found[3].count(".") > 1):
        return None
    return Checker("version", partial(_mentions, name, found[3]))


def _mentions(name: str, right: str, text: str, _: Language) -> list[Mention]:
    mentions = []
    for found in _VERSION.finditer(text):
        is_named = name.lower() in text.lower() or text.strip(" .vV") == found[0]
        may_be_right = f"{found[0]}.".startswith(f"{right}.") or f"{right}.".startswith(
            f"{found[0]}."
        )
        matches = (found[0] == right and is_named) or (None if may_be_right else False)
        mentions.append(Mention(*found.span(), matches))
    return mentions
