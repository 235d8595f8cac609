"""The values that a checker finds in a passage, and whether the passage asserts or denies each."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from embedscore.metrics.correctness.checkers.base import Checker, Mention
from embedscore.metrics.correctness.maths.notation import plain
from embedscore.text.languages.detection import LANGUAGES
from embedscore.text.languages.language import Language, ending_in, whole

LONGEST_ANSWER = 2000  # characters that a checker reads
_OPERATIONS = "|".join(each.operations for each in LANGUAGES)  # a step may be too short to tell
_ASIDE = re.compile(r"(?<=\w) \([^()\\]{0,80}\b[a-z]{2,20} [^()\\]{1,80}\)")


class Passage(NamedTuple):
    text: str  # in plain notation
    asserted: list[Mention]
    denied: list[Mention]

    def after(self, mention: Mention) -> str:
        return self.text[mention.end :][:40].lstrip(' )"')

    def between(self, first: Mention, second: Mention) -> str:
        return self.text[first.end : second.start]


class PassageReader(NamedTuple):
    checker: Checker
    language: Language

    def read(self, original: str, keeps_asides: bool = False) -> Passage:
        text = plain(original).rstrip(" .") if len(original) <= LONGEST_ANSWER else ""
        text = text.rstrip("!") if re.search(r"[^\W\d]{2} ", text) else text
        if self.checker.name in ("number", "quantity") and text[:1] != "(" and not keeps_asides:
            hedges = whole(self.language.hedges)
            text = _ASIDE.sub(lambda aside: aside[0] if hedges.search(aside[0]) else "", text)
        passage = Passage(text, [], [])
        negations, rejections = ending_in(self.language.negations), whole(self.language.rejections)
        mentions = self._without_operands(self.checker.mentions(text, self.language), text)
        for run in self._runs(mentions, passage):
            before = whole(self.language.option).sub("", text[: run[0].start][-40:])
            is_denied = negations.search(before) or rejections.match(passage.after(run[-1]))
            is_denied = is_denied or self._supposes(text[: run[0].start][-60:])
            (passage.denied if is_denied else passage.asserted).extend(run)
        return passage

    def _runs(self, mentions: Sequence[Mention], passage: Passage) -> list[list[Mention]]:
        """Wrong options in a list are denied together, as in "A, B and D are wrong"."""
        runs = [[each] for each in mentions[:1]]
        for first, second in pairwise(mentions):
            are_wrong = {first.choice, second.choice} <= self.checker.choices
            if are_wrong and self.says_nothing(passage.between(first, second), False):
                runs[-1].append(second)
            else:
                runs.append([second])
        return runs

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
        steps = [(start, end) for start, end in steps if end <= mentions[-1].start + 1]
        kept = (e for e in mentions[:-1] if not any(a <= e.start < b for a, b in steps))
        return [*kept, mentions[-1]]

    def says_nothing(self, text: str, is_a_sentence: bool) -> bool:
        language = self.language
        words = f"{language.hedges}|{language.and_}|{language.option}|to"
        words += (
            f"|{language.conclusions}|{language.articles}|{language.small_words}"
            if is_a_sentence
            else ""
        )
        return not re.search(r"[^\W_]", whole(words).sub("", text))
