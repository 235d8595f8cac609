"""Asks the entailment model whether a closing text takes its answer back."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from embedscore.metrics.base.model import Model
from embedscore.metrics.correctness.closing import (
    ANSWER,
    OWN,
    REASONS,
    REJECTED,
    REJECTION,
    REMARK,
    RIVAL,
    WITH_A_RIVAL,
    Doubt,
)
from embedscore.metrics.entailment.inference import infer
from embedscore.text.packed import Ids
from embedscore.text.pairs import Pair

_VALUES = str.maketrans({ANSWER: "42", RIVAL: "41", REJECTED: "41"})


class _Test(NamedTuple):
    """A sentence takes the answer back if the model finds more than this of the hypothesis."""

    hypothesis: str
    contradiction: float = 1
    entailment: float = 1


_OF_THE_ANSWER = _Test("The answer is 42.", contradiction=0.6)
_OF_ALL_BEFORE = _Test("That is correct.", contradiction=0.6)
_TESTS = {
    OWN: [
        _Test("The answer is exactly 42.", contradiction=0.4),
        _Test("It is certainly 42.", contradiction=0.6),
    ],
    WITH_A_RIVAL: [_OF_THE_ANSWER, _OF_ALL_BEFORE],
    REJECTION: [_OF_THE_ANSWER],
    REMARK: [_OF_ALL_BEFORE],
    REASONS: [
        _Test("There was a mistake.", entailment=0.4),
        _Test("The speaker is unsure.", entailment=0.6),
    ],
}


def are_upheld(model: Model, doubts: Sequence[Doubt]) -> list[bool]:
    """Every answer is read as 42 and every rival as 41, so that no formula confuses the model."""
    reader = model.classifier.reader

    @cache
    def read(text: str) -> Ids:
        return reader.bare(reader.texts.read(text.translate(_VALUES)))

    tests = [(doubt, test) for doubt in doubts for test in _TESTS[doubt.kind]]
    pairs = [Pair(read(doubt.sentence), read(test.hypothesis)) for doubt, test in tests]
    found = zip(tests, pairs, *infer(model, pairs), strict=True)
    upheld = {
        doubt
        for (doubt, test), pair, entailment, contradiction in found
        if contradiction > test.contradiction
        or entailment > test.entailment
        or pair.size > reader.room
    }
    return [doubt in upheld for doubt in doubts]
