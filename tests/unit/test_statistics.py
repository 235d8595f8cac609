"""compare and correlate, against SciPy."""

import csv
import functools
import operator
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from embedscore import BERTScorer, SemScorer
from embedscore.analysis import compare, correlate, lexical_scores
from tests.support.helpers import assert_close, refused, sentences, write_rows

CHANCE = np.random.default_rng(5)
BASE = CHANCE.normal(0.9, 0.03, 200)
SYSTEMS = {
    "a": BASE,
    **{n: BASE + CHANCE.normal(s, 0.01, 200) for n, s in (("b", 0.001), ("c", -0.004))},
}


def by_name(result):
    return {system.name: system for system in result.systems}


def test_compare_agrees_with_the_t_test_and_its_interval():
    found = by_name(compare(SYSTEMS))
    assert list(found) == sorted(SYSTEMS, key=lambda name: -SYSTEMS[name].mean())
    for name in "bc":
        assert_close(found[name].p_uncorrected, stats.ttest_rel(SYSTEMS[name], BASE).pvalue, 0.02)
        interval = stats.ttest_1samp(SYSTEMS[name], 0).confidence_interval()
        assert_close([found[name].low, found[name].high], interval, 2e-4)
    assert (found["c"].p, found["b"].p) == (2 / 10_000, found["b"].p_uncorrected)  # Holm's
    assert found["c"].is_regression and not found["b"].is_regression
    assert found["c"].worst == np.argsort(SYSTEMS["c"] - BASE)[:5].tolist()
    assert compare(SYSTEMS) == compare(SYSTEMS) != compare(SYSTEMS, seed=1)


@pytest.mark.parametrize("count", [2, 9, 10, 60, 200])
@pytest.mark.parametrize("digits", [2, 9])
def test_p_is_that_of_scipys_permutation_test(count, digits):
    gaps = np.round(SYSTEMS["b"] - BASE, digits)[:count]
    options = {"permutation_type": "samples", "alternative": "greater", "n_resamples": 999}
    expected = stats.permutation_test([gaps], lambda x, axis: abs(x.mean(axis)), rng=4, **options)
    found = compare({"a": np.zeros(count), "b": gaps}, seed=4, resamples=999)
    # SciPy can miss a tie where the gaps sum to 0, and then finds a difference.
    assert by_name(found)["b"].p == (expected.pvalue if abs(gaps.sum()) > 1e-12 else 1)


def test_a_small_sample_is_tested_exactly():
    assert by_name(compare({"a": [0] * 6, "b": [1, 2, 3, 4, 5, 6]}))["b"].p == 2 / 64


def test_identical_systems_and_rounding_give_p_1():
    found = by_name(compare({"a": BASE, "b": BASE, "c": BASE - 3e-7}))
    assert [(each.p, each.worst) for each in found.values()] == [(1, [])] * 3


@pytest.mark.parametrize("count", [2, 4])
def test_equal_systems_differ_about_one_time_in_twenty(count):
    chance, alarms = np.random.default_rng(count), 0
    for seed in range(400):
        scores = chance.beta(9, 2, 30) + chance.exponential(0.02, (count, 30))
        result = compare(dict(enumerate(scores)), seed=seed, resamples=199)
        alarms += any(system.p < 0.05 for system in result.systems)
    assert 0.02 <= alarms / 400 <= 0.075


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ({"a": [1, 2], "b": [1]}, {}, "different rows: a has 2, b has 1"),
        ({"a": [1, 2]}, {}, "only one system"),
        ({"a": [1, 2], "b": [1, np.nan]}, {}, r"'b'\[1\] is nan"),
        (SYSTEMS, {"baseline": "z"}, "no system 'z'"),
        ({str(n): [1, 2] for n in range(9)}, {"resamples": 99}, "nothing significant"),
    ],
)
def test_compare_refuses(scores, options, message):
    with refused(message):
        compare(scores, **options)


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


def test_the_overlap_metrics():
    sides = (
        ["the cat sat on the mat", "the cat"],
        ["the cat sat on the mat", ["dog", "the big cat"]],
    )
    assert_close(lexical_scores("rouge-l", *sides), [1, 0.8])
    assert_close([lexical_scores(name, *sides)[0] for name in ("bleu", "chrf")], [100, 100])
    assert_close(lexical_scores("rouge-l", ["今天下雨"], ["今天晴"]), 4 / 7)
    assert_close(lexical_scores("rouge-l", ["кот спит"], ["кот ест"]), 0.5)
    with refused(r"candidates\[0\] has 6,000 words against 5,000"):
        lexical_scores("rouge-l", ["a " * 6000], ["b " * 5000])


REFERENCES = sentences(12)
ANSWERS = {
    "good": [f"{text} it" for text in REFERENCES],
    "bad": sentences(12, 1),
    "odd": sentences(12, 2),
}
ROWS = [
    {"system": name, "id": index, "candidate": text, "reference": REFERENCES[index]}
    for name, texts in ANSWERS.items()
    for index, text in enumerate(texts)
]


def test_compare_reads_three_layouts(cli, bert):
    write_rows("all.jsonl", ROWS[:12] + ROWS[:11:-1][12:] + ROWS[24:])
    Path("refs.txt").write_text("\n".join(REFERENCES))
    for name, texts in ANSWERS.items():
        write_rows(f"{name}.jsonl", [row for row in ROWS if row["system"] == name])
        Path(f"{name}.txt").write_text("\n".join(texts))
    scorer = BERTScorer(bert, layer=2)
    expected = compare(
        {name: scorer.score(texts, REFERENCES).f1 for name, texts in ANSWERS.items()}
    )
    for files in (
        "all.jsonl",
        "good.jsonl bad.jsonl odd.jsonl",
        "good.txt bad.txt odd.txt -r refs.txt",
    ):
        found = cli(f"compare {files} --format json").json["systems"]
        for got, want in zip(found, expected.systems, strict=True):
            assert (got["name"], got["p"]) == (want.name, want.p)
            assert_close([got["mean"], got["low"], got["high"]], [want.mean, want.low, want.high])
    assert [s["p"] for s in cli("compare bad.jsonl bad.jsonl --format json").json["systems"]] == [
        1,
        1,
    ]
    failed = cli("compare all.jsonl --fail-on-regression --html page.html")
    assert (failed.code, "Rows that got worst in bad" in failed.out) == (1, True)
    assert "data-match" in Path("page.html").read_text()
    assert cli("compare good.jsonl bad.jsonl --baseline bad.jsonl --fail-on-regression").code == 0
    assert "similarity" in cli("compare all.jsonl --metric semscore --format html").out


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[1:], "good has 11 and bad has 12, and only one of them has row '0'"),
        ([*ROWS, ROWS[0]], "line 37 repeats the id '0'"),
        ([ROWS[0] | {"reference": "x"}, *ROWS[1:]], "the references differ"),
        (ROWS[:12], "only one system"),
    ],
)
def test_compare_refuses_files_before_a_model_loads(cli, rows, message):
    write_rows("all.jsonl", rows)
    assert cli("compare all.jsonl --model ./none").refuses(message)


def test_the_correlate_command(cli, bert):
    human, judge = CHANCE.integers(0, 50, (2, 36)) / 10
    with Path("rated.csv").open("w", newline="") as stream:
        writer = csv.writer(stream, delimiter=";")
        writer.writerow([*ROWS[0], "Human", "judge"])
        for row, *numbers in zip(ROWS, human, judge, strict=True):
            writer.writerow([*row.values(), *(str(n).replace(".", ",") for n in numbers)])
        writer.writerow(["bad", 99, "a", "b", "", ""])
    line = f"correlate rated.csv --human human --model {bert} --resamples 99"
    run = cli(f"{line} --layer 1-2 --pooling mean,cls --format json")
    found, sides = (
        {m["name"]: m for m in run.json["metrics"]},
        (functools.reduce(operator.iadd, ANSWERS.values(), []), REFERENCES * 3),
    )
    assert "1 of 37 rows have no Human" in run.err
    assert found.keys() >= {"bertscore layer=1", "semscore pooling=mean", "bleu", "rouge-l"}
    assert not found.keys() & {"id", "system", "Human"}
    for name, scores in {
        "bertscore layer=2": BERTScorer(bert, layer=2).score(*sides).f1,
        "semscore pooling=cls": SemScorer(bert, pooling="cls").score(*sides).similarity,
        "chrf": lexical_scores("chrf", *sides),
        "judge": judge,
    }.items():
        assert_close(list(found[name]["segment"].values())[:3], three(scores, human), 1e-5)
        means = [side.reshape(3, -1).mean(axis=1) for side in (scores, human)]
        assert_close(list(found[name]["system"].values())[:3], three(*means), 1e-4)
    assert "by system (3)" in cli(f"{line} --metric none").out
    assert cli(line.replace("human human", "human score")).refuses("no field 'score'")
    write_rows("odd.jsonl", [row | {"human": "1,234"} for row in ROWS])
    assert cli("correlate odd.jsonl --human human").refuses("line 1: human is '1,234'")
