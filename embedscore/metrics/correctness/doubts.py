"""Asks the entailment model whether a closing text takes its answer back."""

from collections.abc import Sequence
from functools import cache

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
# For each kind of sentence the hypotheses, and the contradiction of each that the answer may bear.
_TESTS = {
    OWN: {"The answer is exactly 42.": 0.4, "It is certainly 42.": 0.6},
    WITH_A_RIVAL: {"The answer is 42.": 0.6, "That is correct.": 0.6},
    REJECTION: {"The answer is 42.": 0.6},
    REASONS: {"There was no mistake.": 0.6},
    REMARK: {"That is correct.": 0.6},
}


def are_upheld(model: Model, doubts: Sequence[Doubt]) -> list[bool]:
    """Every answer is read as 42 and every rival as 41, so that no formula confuses the model."""
    reader = model.classifier.reader

    @cache
    def read(text: str) -> Ids:
        return reader.bare(reader.texts.read(text.translate(_VALUES)))

    tests = [(doubt, *test) for doubt in doubts for test in _TESTS[doubt.kind].items()]
    pairs = [Pair(read(doubt.sentence), read(hypothesis)) for doubt, hypothesis, _ in tests]
    found = zip(tests, pairs, infer(model, pairs).contradiction, strict=True)
    upheld = {
        doubt
        for (doubt, _, most), pair, contradiction in found
        if contradiction > most or pair.size > reader.room
    }
    return [doubt in upheld for doubt in doubts]
