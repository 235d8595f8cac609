"""What inference cannot see in an answer: that it offers several, or repeats itself."""

import re
from collections.abc import Sequence
from itertools import groupby

from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import whole

_FEW_WORDS = 3
_BETWEEN_ITEMS = re.compile(r"[,.](?=\s)|[;\n|，、；]|(?<![0-9])[,/]")
_END_OF_SENTENCE = re.compile(r"[.!?]\s")
_RUN = 3  # tokens; natural text seldom repeats so many in a row


def alternatives(answer: str) -> int:
    """How many answers it seems to offer: in a list of short items, or with "or" at its start."""
    items = [item.split() for item in _BETWEEN_ITEMS.split(answer) if item.strip()]
    language = language_of(answer)
    yes_or_no = whole(f"{language.yes}|{language.no}")
    if len(yes_or_no.findall(answer)) == 1 and yes_or_no.match(answer):  # "Yes, it is."
        items = items[1:] or items
    are_short = (len(words) <= _FEW_WORDS for words in items)
    longest = max((len(list(run)) for short, run in groupby(are_short) if short), default=1)
    is_list = longest > 2 or longest == len(items)  # two in a sentence may be a date or a place
    opening = _END_OF_SENTENCE.split(answer, maxsplit=1)[0]
    return (longest if is_list else 1) + len(whole(language.or_).findall(opening))


def freshness(tokens: Sequence[object]) -> float:
    """The share of its runs of tokens that repeat no earlier one."""
    runs = list(zip(*(tokens[start:] for start in range(_RUN)), strict=False))
    return len(set(runs)) / len(runs) if runs else 1.0


def is_repetitive(text: str, reference: str) -> bool:
    """Whether it ends in a loop, as the reference does not."""
    own, usual = (freshness(each[-1000:].split()) for each in (text, reference))
    return own < 0.25 * usual
