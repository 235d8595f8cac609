"""Makes the closing text of a right answer, with a mark in place of each value."""

import re
from collections.abc import Iterable

from embedscore.metrics.correctness.checkers.base import Mention
from embedscore.metrics.correctness.closing import ANSWER, REJECTED, RIVAL, Closing
from embedscore.metrics.correctness.finding.final_answer import Reading
from embedscore.metrics.correctness.finding.sentences import sentences_of
from embedscore.metrics.correctness.maths.budget import spend
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.metrics.correctness.passages import Passage, PassageReader
from embedscore.text.languages.language import ending_in, whole

_FEW_WORDS = 8
_STEPS_A_SENTENCE = 50
_ROUGHLY = re.compile(r"(?:^|[\s{(])(?:~|\\sim) ?\\?\$?\d")  # plain notation has lost it
_COUNT = re.compile(r"\$?\d{1,3}")


def closing_of(reading: Reading, passage: Passage, reader: PassageReader) -> Closing:
    """In the reading itself, the rules have already weighed any other value."""
    right = [passage.text[each.start : each.end] for each in passage.asserted if each.matches]
    if not right:  # the other options were ruled out
        text = ANSWER
    elif "(" in reading.text and len(passage.text) < len(plain(reading.text).rstrip(" .!")):
        text = _sentence(reading.text, reader)  # with its asides
    else:
        text = _masked(passage.text, passage.asserted)
    is_rough = bool(_ROUGHLY.search(reading.text))
    stop = "." if reading.text.endswith((".", "。")) else ""
    goes_on, *later = sentences_of(f"0 {reading.after}")
    own = f"{plain(reading.before)} {text}{stop} {_sentence(goes_on[1:], reader)}"
    own = own.replace(ANSWER, f"~{ANSWER}") if is_rough else own
    may_be_rounded = reading.is_enclosed and not is_rough
    is_a_count = not may_be_rounded and len(right) == 1 and bool(_COUNT.fullmatch(right[0]))
    yes_or_no = right[0] if reader.checker.name == "yes or no" else ""
    spend(_STEPS_A_SENTENCE * len(later))
    followers = [_sentence(each, reader) for each in later]
    if reader.checker.name == "date" and right[0].isdigit():  # any number may stand for a year
        followers = [re.sub(r"\b\d{3,}\b", RIVAL, each) for each in followers]
    sentences = [own, *followers]
    return Closing("\n".join(sentences), is_a_count, yes_or_no)


def _sentence(sentence: str, reader: PassageReader) -> str:
    """An option that it only discusses is no rival."""
    if not sentence.strip(" \n.$*\\[]()"):
        return sentence
    passage = reader.read(sentence, keeps_asides=True)
    is_long = len(sentence.split()) > _FEW_WORDS
    asserted = (
        each
        for each in passage.asserted
        if each.matches
        or not (_is_of_the_outline(each, passage, reader) or (is_long and _is_quoted(each)))
    )
    return _masked(passage.text or sentence, asserted, passage.denied)


def _is_quoted(mention: Mention) -> bool:
    return bool(mention.choice) and mention.end - mention.start > 2


def _is_of_the_outline(mention: Mention, passage: Passage, reader: PassageReader) -> bool:
    """As in "step 2", or "in 3 ways"."""
    words = reader.language.of_the_working
    before = passage.text[: mention.start][-30:].rstrip(": ")
    return bool(ending_in(words).search(before) or whole(words).match(passage.after(mention)))


def _masked(text: str, asserted: Iterable[Mention], denied: Iterable[Mention] = ()) -> str:
    marks = dict.fromkeys(asserted, RIVAL) | dict.fromkeys(denied, REJECTED)
    for each in sorted(marks, key=lambda mention: -mention.start):
        if each.matches or not each.is_weak:
            text = (
                f"{text[: each.start]}{ANSWER if each.matches else marks[each]}{text[each.end :]}"
            )
    return text
