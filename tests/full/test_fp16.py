"""Real models with every fp16 tensor rounded to fp16."""

import pytest

from embedscore import BERTScorer, SemScorer
from tests.support.cases import PAIRS
from tests.support.half import TARGETS, on_cpu
from tests.support.helpers import assert_close, values
from tests.support.texts import own_pairs

SIDES = list(zip(*own_pairs(12), *PAIRS, strict=True))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("kind", "model"), [(BERTScorer, "distilroberta-base"), (SemScorer, None)])
def test_rounded_scores(kind, model, target):
    exact = values(kind(model).score(*SIDES))
    kind(model, dtype="fp16")  # exports
    with on_cpu(target, rounded=True):
        scorer = kind(model, dtype="fp16")
        rounded = values(scorer.score(*SIDES))
    assert_close(rounded, exact, 2e-3)
    assert abs(rounded - exact).max() > 1e-5  # the rounding took place
