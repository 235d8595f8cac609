"""Holds the values that a checker finds in a passage to one rule: one answer, and the right one."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from embedscore.metrics.correctness.checkers.base import Checker, Mention
from embedscore.metrics.correctness.finding.final_answer import Reading
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.text.languages.detection import LANGUAGES
from embedscore.text.languages.language import Language, ending_in, whole

MODEL, NO_ANSWER, SEVERAL = "model", "no answer", "several answers"
LONGEST_ANSWER = 2000  # characters that a checker reads
_MOST_RIVALS = 12
_OPERATIONS = "|".join(each.operations for each in LANGUAGES)  # a step may be too short to tell
_ASIDE = re.compile(r"(?<=\w) \([^()\\]{0,80}\b[a-z]{2,20} [^()\\]{1,80}\)")
_BOLD = re.compile(r"\*\*([^*\n]{1,100})\*\*")


class Verdict(NamedTuple):
    """For a candidate and one reference."""

    is_right: bool | None  # None if it is left to the model
    decided_by: str
    answer: str  # the candidate's; for the model, what it reads
    reason: str
    reference: str = ""  # likewise


def several(answer: str) -> Verdict:
    return Verdict(False, SEVERAL, answer, "It offers more than one answer.")


class _Passage(NamedTuple):
    text: str  # in plain notation
    asserted: list[Mention]
    denied: list[Mention]

    def after(self, mention: Mention) -> str:
        return self.text[mention.end :][:40].lstrip(' )"')

    def between(self, first: Mention, second: Mention) -> str:
        return self.text[first.end : second.start]


class Judgement(NamedTuple):
    checker: Checker
    language: Language

    def of(self, reading: Reading) -> Verdict | None:
        """None if it has no value of the checker's kind."""
        passage = self._read(reading.text)
        if not (passage.asserted or passage.denied):
            return None
        is_right, reason = self._decide(reading, passage)
        if reason == SEVERAL:
            return several(" | ".join([*reversed(reading.offers), reading.text]))
        name = MODEL if is_right is None else self.checker.name
        return Verdict(is_right, name, _shown(reading, passage), reason)

    def _decide(self, reading: Reading, passage: _Passage) -> tuple[bool | None, str]:
        right = [each for each in passage.asserted if each.matches]
        others = [each for each in passage.asserted if not each.matches]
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
            return None, "It has the reference's value only as a limit."
        return True, "It equals the reference."

    def _read(self, original: str) -> _Passage:
        text = plain(original).rstrip(" .") if len(original) <= LONGEST_ANSWER else ""
        text = text.rstrip("!") if re.search(r"[^\W\d]{2} ", text) else text
        if self.checker.name in ("number", "quantity") and text[:1] != "(":
            hedges = whole(self.language.hedges)
            text = _ASIDE.sub(lambda aside: aside[0] if hedges.search(aside[0]) else "", text)
        passage = _Passage(text, [], [])
        negations, rejections = ending_in(self.language.negations), whole(self.language.rejections)
        for mention in self._without_operands(self.checker.mentions(text, self.language), text):
            before = whole(self.language.option).sub("", text[: mention.start][-40:])
            is_denied = negations.search(before) or rejections.match(passage.after(mention))
            is_denied = is_denied or self._supposes(text[: mention.start][-60:])
            (passage.denied if is_denied else passage.asserted).append(mention)
        return passage

    def _supposes(self, before: str) -> re.Match[str] | None:
        """As "I wonder whether the answer is" does."""
        language = self.language
        if not whole(language.conditions).search(before):
            return None
        articles = f"(?:(?:{language.articles}) )?"
        words = f"(?:{language.conditions}) ?{articles}(?:{language.answer_phrases})"
        return ending_in(words).search(before)

    def _without_operands(self, mentions: Sequence[Mention], text: str) -> Sequence[Mention]:
        """The 3 of "Dividing by 3 gives 7" is no answer."""
        if len(mentions) < 2 or self.checker.name not in ("number", "quantity", "expression"):
            return mentions
        steps = [found.span() for found in whole(_OPERATIONS).finditer(text)]
        steps = [(start, end) for start, end in steps if end <= mentions[-1].start]
        return [each for each in mentions if not any(a <= each.start < b for a, b in steps)]

    def _lists_several(self, passage: _Passage) -> bool:
        """Whether the right value stands next to a wrong one, as in a list or with "or"."""
        language = self.language
        for first, second in pairwise(passage.asserted):
            if {first.matches, second.matches} != {True, False}:
                continue
            gap = passage.between(first, second)
            if whole(language.or_).search(gap) and len(gap.split()) <= 3:
                return True
            if self._says_nothing(gap, "." in gap):
                return True
        return False

    def _has_a_rival(self, reading: Reading) -> bool:
        offered = list(dict.fromkeys([*reading.offers, *reading.rivals]))
        if len(offered) > _MOST_RIVALS or any(map(self._differs, map(self._read, offered))):
            return True
        neighbours = map(self._read, list(dict.fromkeys(reading.neighbours))[:_MOST_RIVALS])
        return any(self._is_bare(each) and self._differs(each) for each in neighbours)

    def _differs(self, passage: _Passage) -> bool:
        if any(each.matches for each in passage.asserted):
            return self._lists_several(passage)
        is_brief = len(passage.text.split()) <= 6
        return any(m.matches is False and (is_brief or not m.is_weak) for m in passage.asserted)

    def _is_bare(self, passage: _Passage) -> bool:
        """Whether it is a value and no more, as "It is 7." is."""
        text = passage.text
        for mention in reversed(passage.asserted):
            text = f"{text[: mention.start]} {text[mention.end :]}"
        return self._says_nothing(text, is_a_sentence=True)

    def _says_nothing(self, text: str, is_a_sentence: bool) -> bool:
        language = self.language
        words = f"{language.hedges}|{language.and_}|{language.option}|to"
        words += (
            f"|{language.conclusions}|{language.articles}|{language.small_words}"
            if is_a_sentence
            else ""
        )
        return not re.search(r"[^\W_]", whole(words).sub("", text))

    def _is_affirmed(self, passage: _Passage) -> bool:
        affirms = whole(self.language.affirmations).match
        verdicts = [m.matches for m in passage.asserted if affirms(passage.after(m))]
        return bool(verdicts) and all(verdicts)

    def _is_right_in_bold(self, original: str) -> bool:
        bold = map(self._read, _BOLD.findall(original)[:_MOST_RIVALS])
        verdicts = [mention.matches for each in bold for mention in each.asserted]
        return bool(verdicts) and all(verdicts)


def _without_the_reference(passage: _Passage) -> tuple[bool | None, str]:
    asserted = passage.asserted
    if any(each.matches for each in passage.denied):
        return False, "It denies the reference."
    if not asserted or any(each.matches is None and not each.is_weak for each in asserted):
        return None, "The checker cannot compare it with the reference."
    objections = (each.objection for each in asserted if each.objection)
    return False, next(objections, "It differs from the reference.")


def _shown(reading: Reading, passage: _Passage) -> str:
    """The one value that was judged. LaTeX is kept as it was written."""
    chosen = [each for each in passage.asserted if each.matches or not each.is_weak]
    if len(chosen) != 1 or (reading.is_marked and re.search(r"\\(?!text)[a-z]", reading.text)):
        return reading.text
    return passage.text[chosen[0].start : chosen[0].end]
