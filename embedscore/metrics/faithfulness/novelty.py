"""How much of a claim's wording its sources have."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from embedscore.metrics.entailment.passages import Source
from embedscore.metrics.entailment.wording import content_words, stems_of
from embedscore.text.languages.detection import language_of

_DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
_NAME = re.compile(r"\b[A-Z]\w*(?: [A-Z\d]\w*){0,5}")


class Novelty(NamedTuple):
    new_words: int  # that carry content
    has_a_new_number: bool
    copied: float  # the share of its runs of two to four words that the sources have too


class Vocabulary:
    """Of a row's sources and its question."""

    def __init__(self, source: Source, question: str) -> None:
        text = " ".join(each.sentence.text for passage in source for each in passage)
        self._language = language_of(text, question)
        asked = f"{text} {question}"
        self._stems = {*stems_of(asked, self._language), *_DIGITS.findall(asked)}
        self._runs = set(_runs_of(text))
        self._names = set(_NAME.findall(text))

    def has_name(self, label: str) -> bool:
        return label in self._names or f"The {label}" in self._names

    def novelty(self, claim: str) -> Novelty:
        new = [
            (word[0], stem)
            for word, stem in content_words(claim, self._language)
            if stem not in self._stems
        ]
        # The groups of a number may be set apart in another way.
        numbers = (_DIGITS.findall(word) or [stem] for word, stem in new if stem[0].isdigit())
        has_a_new_number = not all(map(self._stems.issuperset, numbers))
        runs = [run in self._runs for run in _runs_of(claim)]
        return Novelty(len(new), has_a_new_number, sum(runs) / len(runs) if runs else 1.0)


def _runs_of(text: str) -> Iterator[tuple[str, ...]]:
    words = _WORD.findall(text.lower())
    for length in (2, 3, 4):
        yield from zip(*(words[start:] for start in range(length)), strict=False)
