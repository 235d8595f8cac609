import re

import numpy as np

from embedscore.analysis import compare
from embedscore.analysis.comparison.verdict import verdict


def said(old, new):
    return verdict({"X": compare({"old": old, "new": new}, resamples=999)})


def test_too_few_rows_differ():
    expected = "new scores 0.1000 lower than old by X, but too few rows differ (4 of 40)"
    assert said([1] * 40, [0] * 4 + [1] * 36).startswith(expected)
    assert said([1] * 40, [0] * 8 + [1] * 32).startswith("new is worse than old")
    assert said([1] * 40, [1] * 40).startswith("new is not significantly different")


def test_no_sentence_contradicts_its_interval():
    chance = np.random.default_rng(0)
    sentences = [said(np.zeros(8), chance.normal(0.7, size=8)) for _ in range(60)]
    for sentence in sentences:
        for low, high in re.findall(r"interval (\S+) to (\S+),", sentence):
            assert (float(low) <= 0 <= float(high)) == ("not significantly" in sentence)
    assert any("borderline" in each for each in sentences)
