"""Yes and no, true and false."""

import re
from functools import partial

from embedscore.metrics.correctness.checkers.base import Checker, Mention, Problem
from embedscore.text.languages.detection import ANY_LANGUAGE as _WORDS
from embedscore.text.languages.language import Language, whole

# "No" in "no idea" is no answer, and neither is 是 in a sentence.
_ANSWER = re.compile(
    rf"(?<![\w'])(?:(?P<yes>{_WORDS.yes})|{_WORDS.no})"
    rf"(?= ?(?:$|[.,;:!)\"'/-]|(?:{_WORDS.or_}|{_WORDS.and_}|{_WORDS.yes}|{_WORDS.no})\b))",
    re.IGNORECASE,
)


def pick(problem: Problem) -> Checker | None:
    if not whole(f"{_WORDS.yes}|{_WORDS.no}").fullmatch(problem.reference):
        return None
    return Checker(
        "yes or no", partial(_mentions, bool(whole(_WORDS.yes).fullmatch(problem.reference)))
    )


def _mentions(is_yes: bool, text: str, _: Language) -> list[Mention]:
    return [
        Mention(*found.span(), bool(found["yes"]) == is_yes) for found in _ANSWER.finditer(text)
    ]
