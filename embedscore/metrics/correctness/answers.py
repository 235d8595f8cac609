"""What inference cannot see in an answer by itself: its question, its numbers and its tricks."""

import re
from fractions import Fraction
from itertools import groupby

from embedscore.metrics.entailment.inference import Frame
from embedscore.text.packed import Ids

_FEW_WORDS = 3
_FEW_CHARACTERS = 40
_NUMBER = re.compile(
    r"(?<![\w.,/:])(?:[0-9]{1,9}/[1-9][0-9]{0,8}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,9}(?:\.[0-9]{1,30})?"
    r"|(?:0|[1-9][0-9]{0,29})(?:\.[0-9]{1,30})?|\.[0-9]{1,30})(?![\w/:]|[.,][0-9])"
)
_BETWEEN_ITEMS = re.compile(r"[,.](?=\s)|[;\n|，、；]|(?<![0-9])[,/]")
_END_OF_SENTENCE = re.compile(r"[.!?]\s")
_OR = re.compile(r"\sor\s", re.IGNORECASE)
_YES_OR_NO = re.compile(r"\b(?:yes|no)\b", re.IGNORECASE)
_RUN = 3  # tokens; natural text seldom repeats so many in a row


# By itself, "B" states nothing, so nothing follows from it.
LONE_ANSWER = Frame('The correct answer is "', '".')


def after_question(question: str) -> Frame:
    return Frame(f"Question: {question} Answer: ")


def is_short(answer: str) -> bool:
    """Whether it is a word, a number or a name, and not a sentence."""
    words = len(answer.split()) if len(answer) <= _FEW_CHARACTERS else _FEW_WORDS + 1
    is_sentence = answer.endswith(tuple("。！？")) or (words > 1 and answer.endswith(tuple(".!?")))
    return words <= _FEW_WORDS and not is_sentence


def respelt(candidate: str, reference: str) -> str:
    """With the reference's spelling of any equal number. To a model, 42.0 is not 42."""
    spellings = {_value(number): number for number in _NUMBER.findall(reference)}
    return _NUMBER.sub(lambda found: spellings.get(_value(found[0]), found[0]), candidate)


def _value(number: str) -> Fraction:
    return Fraction(number.replace(",", ""))


def alternatives(answer: str) -> int:
    """How many answers it seems to offer: in a list of short items, or with "or" at its start."""
    items = [item.split() for item in _BETWEEN_ITEMS.split(answer) if item.strip()]
    if len(_YES_OR_NO.findall(answer)) == 1 and _YES_OR_NO.match(answer):  # "Yes, it is."
        items = items[1:] or items
    are_short = (len(words) <= _FEW_WORDS for words in items)
    longest = max((len(list(run)) for short, run in groupby(are_short) if short), default=1)
    is_list = longest > 2 or longest == len(items)  # two in a sentence may be a date or a place
    opening = _END_OF_SENTENCE.split(answer, maxsplit=1)[0]
    return (longest if is_list else 1) + len(_OR.findall(opening))


def freshness(ids: Ids) -> float:
    """The share of its runs of tokens that repeat no earlier one."""
    tokens = ids.tolist()
    runs = list(zip(*(tokens[start:] for start in range(_RUN)), strict=False))
    return len(set(runs)) / len(runs) if runs else 1.0
