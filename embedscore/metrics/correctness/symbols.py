"""Short references in which every character counts, as in CO, mW and H2O2."""

import re
from difflib import SequenceMatcher

from embedscore.metrics.correctness.maths.notation import plain

_TOKEN = re.compile(r"[A-Za-z][A-Za-z\d/]*")
_SYMBOL = re.compile(
    r"[A-Za-z]{1,2}|(?=.*\d)[A-Za-z\d/]{2,16}|(?=.*[a-z][A-Z])[A-Za-z/]{2,6}|[A-Z]{2,3}[a-z]"
)
_ALIKE = 0.6
_MOST_CHARACTERS = 2000


def is_a_symbol(text: str) -> bool:
    return bool(_TOKEN.fullmatch(text) and _SYMBOL.fullmatch(text))


def is_another_symbol(answer: str, reference: str) -> bool:
    """Whether it lacks the reference, and has one that a model would take for it."""
    expected = _compact(reference).strip(" .")
    if not is_a_symbol(expected):
        return False
    tokens = _TOKEN.findall(_compact(answer[:_MOST_CHARACTERS]))
    if expected in tokens:
        return False
    has_digits = any(map(str.isdigit, expected))
    return any(
        each.lower() == expected.lower()
        or (has_digits and SequenceMatcher(None, each, expected).ratio() > _ALIKE)
        for each in tokens
    )


def _compact(text: str) -> str:
    """A subscript stands in its line."""
    return re.sub(r" ?_\{?(\d+)\}?(?: (?=[A-Z]))?", r"\1", plain(text))
