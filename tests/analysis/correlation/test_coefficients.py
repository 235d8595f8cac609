import numpy as np
import pytest
from scipy import stats

from embedscore.analysis import correlate
from tests.support.helpers import assert_close

CHANCE = np.random.default_rng(5)
BASE = CHANCE.normal(0.9, 0.03, 200)
SYSTEMS = {
    "a": BASE,
    **{n: BASE + CHANCE.normal(s, 0.01, 200) for n, s in (("b", 0.001), ("c", -0.004))},
}


def three(x, y):
    return [test(x, y).statistic for test in (stats.pearsonr, stats.spearmanr, stats.kendalltau)]


def test_correlate_agrees_with_scipy():
    human, systems = np.round(SYSTEMS["c"] + CHANCE.normal(0, 0.03, 200), 2), np.arange(200) % 8
    found, flat = correlate({"m": BASE, "flat": [1] * 200}, human, systems=systems)
    assert_close(
        [found.segment.pearson, found.segment.spearman, found.segment.kendall], three(BASE, human)
    )
    means = [side.reshape(-1, 8).mean(axis=0) for side in (BASE, human)]
    assert_close([found.system.pearson, found.system.spearman, found.system.kendall], three(*means))
    assert_close(
        found.segment.intervals["pearson"], stats.pearsonr(BASE, human).confidence_interval(), 0.03
    )
    assert (flat.segment.pearson, flat.segment.intervals["kendall"]) == (None, None)
    # Copies of a row add nothing, if their id says so.
    [copied] = correlate({"m": BASE.repeat(4)}, human.repeat(4), ids=np.arange(200).repeat(4))
    assert_close(copied.segment.intervals["pearson"], found.segment.intervals["pearson"])
    assert copied.system is None


@pytest.mark.parametrize(("count", "has_interval"), [(3, False), (4, False), (5, True)])
def test_too_few_systems_get_no_interval(count, has_interval):
    [found] = correlate({"m": BASE}, SYSTEMS["c"], systems=np.arange(200) % count, resamples=100)
    assert found.system.pearson is not None
    assert {each is not None for each in found.system.intervals.values()} == {has_interval}
