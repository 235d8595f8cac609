"""What inference cannot see in an answer: that it offers several, or repeats itself."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from embedscore.text.languages.detection import language_of
from embedscore.text.languages.language import Language, whole

_FEW_WORDS = 3
_FEW_PLACES = 20
_BETWEEN_ITEMS = re.compile(r"[,.](?=\s)|[;\n|，、；]|(?<![0-9])[,/]")
_END_OF_SENTENCE = re.compile(r"[.!?]\s")
_RUN = 3  # tokens; natural text seldom repeats so many in a row


def alternatives(answer: str, has_reference: Callable[[str], bool] = lambda _: False) -> int:
    """How many answers it seems to offer: in a list of short items, or with "or" at its start.

    Where it has the reference, a list that stands apart from that is about something else.
    """
    items = [item.strip() for item in _BETWEEN_ITEMS.split(answer) if item.strip()]
    language = language_of(answer)
    yes_or_no = whole(f"{language.yes}|{language.no}")
    if len(yes_or_no.findall(answer)) == 1 and yes_or_no.match(answer):  # "Yes, it is."
        items = items[1:] or items
    places = [place for place, item in enumerate(items) if has_reference(item)]
    is_listed = partial(_is_an_item, items, language)
    runs = [list(run) for listed, run in groupby(range(len(items)), is_listed) if listed]
    near = [
        run for run in runs if any(run[0] - 1 <= at <= run[-1] + 1 for at in places[:_FEW_PLACES])
    ]
    longest = max(map(len, near if places else runs), default=1)
    is_list = longest > 2 or longest == len(items)  # two in a sentence may be a date or a place
    opening = _END_OF_SENTENCE.split(answer, maxsplit=1)[0]
    return (longest if is_list else 1) + len(whole(language.or_).findall(opening))


def _is_an_item(items: list[str], language: Language, place: int) -> bool:
    """A phrase such as "on Monday" or "an actor" is one only beside another like it."""
    first, *others = items[place].lower().split()
    neighbours = items[max(0, place - 1) : place] + items[place + 1 : place + 2]
    is_alike = any(each.lower().startswith(f"{first} ") for each in neighbours)
    is_a_phrase = bool(others) and whole(language.small_words).fullmatch(first)
    return len(others) < _FEW_WORDS and (is_alike or not is_a_phrase or first in ("or", "and"))


def freshness(tokens: Sequence[object]) -> float:
    """The share of its runs of tokens that repeat no earlier one."""
    runs = list(zip(*(tokens[start:] for start in range(_RUN)), strict=False))
    return len(set(runs)) / len(runs) if runs else 1.0


def is_repetitive(text: str, reference: str) -> bool:
    """Whether it ends in a loop, as the reference does not."""
    own, usual = (freshness(each[-1000:].split()) for each in (text, reference))
    return own < 0.25 * usual
