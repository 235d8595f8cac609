import csv
import functools
import operator
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from embedscore import BERTScorer, SemScorer
from embedscore.analysis import compare, lexical_scores
from embedscore.cli.main import main
from tests.support.helpers import assert_close, sentences, write_rows

CHANCE = np.random.default_rng(5)


def three(x, y):
    return [test(x, y).statistic for test in (stats.pearsonr, stats.spearmanr, stats.kendalltau)]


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


@pytest.mark.parametrize(
    ("models", "names"),
    [("aaaaaabbbbbb", ["old", "new"]), ("ab", ["old/a", "old/b", "new/a", "new/b"])],
)
def test_two_files_that_each_name_several_models(cli, models, names):
    rows = ROWS[:12] if len(models) == 12 else ROWS[:24]
    for file in ("old.jsonl", "new.jsonl"):
        labels = [name for name in models for _ in range(len(rows) // len(models))]
        bare = [{k: v for k, v in row.items() if k != "system"} for row in rows]
        write_rows(file, [row | {"model": name} for row, name in zip(bare, labels, strict=True)])
    found = cli("compare old.jsonl new.jsonl --format json").json
    assert sorted(system["name"] for system in found["systems"]) == sorted(names)


def test_scores_from_two_int8_exports_get_the_cure(cli, capsys):
    write_rows("p.jsonl", ROWS[:12])
    cli("score p.jsonl --dtype int8 -o old.jsonl")
    Path("new.jsonl").write_text(
        Path("old.jsonl").read_text().replace("calibration:", "calibration:0")
    )
    assert main(["compare", "old.jsonl", "new.jsonl"]) == 2
    assert "Keep one bundle" in capsys.readouterr().err
