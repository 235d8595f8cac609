"""Holds the values that a checker finds in a passage to one rule: one answer, and the right one."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from embedscore.metrics.correctness.checkers.base import Checker
from embedscore.metrics.correctness.closing import Closing, Doubt
from embedscore.metrics.correctness.finding.final_answer import Reading
from embedscore.metrics.correctness.masking import closing_of
from embedscore.metrics.correctness.passages import Passage, PassageReader
from embedscore.text.languages.language import Language, ending_in, whole

MODEL, NO_ANSWER, SEVERAL = "model", "no answer", "several answers"
_MOST_RIVALS = 12
_BOLD = re.compile(r"\*\*([^*\n]{1,100})\*\*")


class Verdict(NamedTuple):
    """For a candidate and one reference."""

    is_right: bool | None  # None if it is left to the model
    decided_by: str
    answer: str  # the candidate's; for the model, what it reads
    reason: str
    reference: str = ""  # likewise
    closing: Closing = Closing()  # of a right answer
    doubts: Sequence[Doubt] = ()  # it is right only if the model dismisses them all


def several(answer: str) -> Verdict:
    return Verdict(False, SEVERAL, answer, "It offers more than one answer.")


class Judgement(NamedTuple):
    checker: Checker
    language: Language
    question: str

    @property
    def _reader(self) -> PassageReader:
        return PassageReader(self.checker, self.language)

    def of(self, reading: Reading) -> Verdict | None:
        """None if it has no value of the checker's kind."""
        passage = self._reader.read(reading.text)
        if not (passage.asserted or passage.denied):
            return None
        is_right, reason = self._decide(reading, passage)
        if reason == SEVERAL:
            return several(" | ".join([*reversed(reading.offers), reading.text]))
        name = MODEL if is_right is None else self.checker.name
        verdict = Verdict(is_right, name, _shown(reading, passage), reason)
        if not is_right:
            return verdict
        return verdict._replace(closing=closing_of(reading, passage, self._reader))

    def _decide(self, reading: Reading, passage: Passage) -> tuple[bool | None, str]:
        right = [each for each in passage.asserted if each.matches]
        others = [each for each in passage.asserted if not each.matches]
        if not right and self._rules_out_the_others(passage):
            return True, "It rules out every other option."
        if not right:
            return _without_the_reference(passage)
        if self._lists_several(passage) or self._has_a_rival(reading):
            return False, SEVERAL
        stands_out = not all(each.is_weak for each in right) or passage.asserted[-1].matches
        if not (stands_out and all(each.is_weak for each in others)):
            if whole(self.language.hedges).search(passage.text):
                return False, SEVERAL
            if not (self._is_right_in_bold(reading.text) or self._is_affirmed(passage)):
                return None, "It has other values beside the reference's."
        bounds = ending_in(self.language.bounds)
        if all(bounds.search(passage.text[: each.start][-30:]) for each in right):
            is_asked_for = whole(self.language.asks_for_a_limit).search(self.question)
            return None if is_asked_for else False, "It has the reference's value only as a limit."
        return True, "It equals the reference."

    def _rules_out_the_others(self, passage: Passage) -> bool:
        denied = {each.choice for each in passage.denied}
        is_plain = not (passage.asserted or whole(self.language.conditions).search(passage.text))
        return is_plain and len(denied) > 1 and denied == self.checker.choices

    def _lists_several(self, passage: Passage) -> bool:
        """Whether the right value stands next to a wrong one, as in a list or with "or"."""
        language = self.language
        for first, second in pairwise(passage.asserted):
            if {first.matches, second.matches} != {True, False}:
                continue
            gap = passage.between(first, second)
            if whole(language.or_).search(gap) and len(gap.split()) <= 3:
                return True
            if self._reader.says_nothing(gap, "." in gap):
                return True
        return False

    def _has_a_rival(self, reading: Reading) -> bool:
        offered = list(dict.fromkeys([*reading.offers, *reading.rivals]))
        if len(offered) > _MOST_RIVALS or any(map(self._differs, map(self._reader.read, offered))):
            return True
        neighbours = map(self._reader.read, list(dict.fromkeys(reading.neighbours))[:_MOST_RIVALS])
        return any(self._is_bare(each) and self._differs(each) for each in neighbours)

    def _differs(self, passage: Passage) -> bool:
        if any(each.matches for each in passage.asserted):
            return self._lists_several(passage)
        is_brief = len(passage.text.split()) <= 6
        return any(m.matches is False and (is_brief or not m.is_weak) for m in passage.asserted)

    def _is_bare(self, passage: Passage) -> bool:
        """Whether it is a value and no more, as "It is 7." is."""
        text = passage.text
        for mention in reversed(passage.asserted):
            text = f"{text[: mention.start]} {text[mention.end :]}"
        return self._reader.says_nothing(text, is_a_sentence=True)

    def _is_affirmed(self, passage: Passage) -> bool:
        affirms = whole(self.language.affirmations).match
        verdicts = [m.matches for m in passage.asserted if affirms(passage.after(m))]
        return bool(verdicts) and all(verdicts)

    def _is_right_in_bold(self, original: str) -> bool:
        bold = map(self._reader.read, _BOLD.findall(original)[:_MOST_RIVALS])
        verdicts = [mention.matches for each in bold for mention in each.asserted]
        return bool(verdicts) and all(verdicts)


def _without_the_reference(passage: Passage) -> tuple[bool | None, str]:
    asserted = passage.asserted
    if any(each.matches for each in passage.denied):
        return False, "It denies the reference."
    if not asserted or any(each.matches is None and not each.is_weak for each in asserted):
        return None, "The checker cannot compare it with the reference."
    objections = (each.objection for each in asserted if each.objection)
    return False, next(objections, "It differs from the reference.")


def _shown(reading: Reading, passage: Passage) -> str:
    """The one value that was judged. LaTeX is kept as it was written."""
    chosen = [each for each in passage.asserted if each.matches or not each.is_weak]
    if len(chosen) != 1 or (reading.is_marked and re.search(r"\\(?!text)[a-z]", reading.text)):
        return reading.text
    return passage.text[chosen[0].start : chosen[0].end]
