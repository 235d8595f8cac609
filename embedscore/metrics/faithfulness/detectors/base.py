"""What every detector is given, and what it gives."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from embedscore.metrics.base.model import Model
from embedscore.metrics.entailment.evidence import Case, ClaimChecker
from embedscore.metrics.faithfulness.answers import Answer
from embedscore.metrics.faithfulness.novelty import Vocabulary
from embedscore.text.rows import Row


class Grounding(NamedTuple):
    row: Row
    answer: Answer
    case: Case  # with a claim for each of the answer's assertions
    vocabulary: Vocabulary


class Support(NamedTuple):
    support: float = 0.0
    contradiction: float = 0.0
    evidence: str = ""
    passage: int | None = None
    is_about_its_words: bool = False  # then it also holds for a heading that is no sentence


class Detector(NamedTuple):
    name: str  # for the signature
    # It gives a judgement for each assertion, and reports a row of progress for each grounding.
    judge: Callable[[Model, ClaimChecker, Sequence[Grounding]], list[list[Support]]]
    window: int | None = None  # that its authors use, in tokens


def runs_within(sizes: Sequence[Sequence[int]], limits: Sequence[int]) -> list[slice]:
    """Neighbours whose sizes, of several kinds, add up to no more than the limits."""
    runs, start, totals = [], 0, [0] * len(limits)
    for index, own in enumerate(sizes):
        totals = [total + size for total, size in zip(totals, own, strict=True)]
        if index > start and any(map(int.__gt__, totals, limits)):
            runs.append(slice(start, index))
            start, totals = index, list(own)
    return [*runs, slice(start, len(sizes))] if sizes else []
