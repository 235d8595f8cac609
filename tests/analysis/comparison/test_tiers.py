import csv
import io

import numpy as np
import pytest
from scipy import stats

from embedscore.analysis import compare, compare_files
from embedscore.analysis.comparison.tiers import Pair, tiers
from tests.support.saved import command, save

CHANCE = np.random.default_rng(1)
HARDNESS = CHANCE.random(60) / 2
LEADS = {"bad": 0, "a": 0.3, "b|*": 0.301, "middling": 0.15}
SYSTEMS = {name: HARDNESS + lead + CHANCE.normal(size=60) / 30 for name, lead in LEADS.items()}


def test_tiers_need_no_baseline():
    found = {each.name: each.tier for each in compare(SYSTEMS).systems}
    assert found == {"a": 1, "b|*": 1, "middling": 2, "bad": 3}
    assert {each.tier for each in compare(SYSTEMS, "bad").systems} == {None}


def test_a_tier_ends_only_where_all_above_beat_all_below():
    close = {("a", "c"), ("d", "e")}
    pairs = [Pair(first=a, second=b, difference=1, p=0.5) for a, b in close]
    assert list(tiers("abcdef", pairs).values()) == [1, 1, 1, 2, 2, 3]


def test_the_largest_p_is_scipys():
    weakest = max(compare(SYSTEMS).pairs, key=lambda pair: pair.p)
    gaps = SYSTEMS[weakest.first] - SYSTEMS[weakest.second]
    expected = stats.permutation_test([gaps], np.mean, permutation_type="samples", rng=0).pvalue
    assert weakest.p == pytest.approx(expected, abs=0.03)


def test_equal_systems_are_seldom_split():
    runs = ({str(n): CHANCE.random(30) for n in range(6)} for _ in range(40))
    assert sum(compare(each, resamples=199).systems[-1].tier > 1 for each in runs) <= 2


def test_noise_splits_no_systems():
    noisy = {str(number): HARDNESS + number * 1e-7 for number in range(4)}
    assert {each.tier for each in compare(noisy).systems} == {1}


@pytest.mark.usefixtures("in_empty_folder")
def test_the_report_leads_with_the_best(capsys):
    names = [name for name in SYSTEMS for _ in range(60)]
    scores = np.concatenate(list(SYSTEMS.values())).tolist()
    cut = [name == "bad" for name in names]
    save("all.jsonl", scores, system=names, id=list(range(60)) * 4, truncated=cut)
    report = compare_files("all.jsonl")
    assert report.verdict.startswith("The best by BERTScore are ")
    assert "which cannot be told apart. Tier 2 has middling. bad is last." in report.verdict
    assert report.verdict.endswith("drive the result of bad (60 cut of 60).")
    assert r"| b\|\* |" in command("compare all.jsonl --format markdown", capsys).out
    rows = csv.DictReader(io.StringIO(command("compare all.jsonl --format csv", capsys).out))
    assert [row["tier"] for row in rows] == ["1", "1", "2", "3"]
