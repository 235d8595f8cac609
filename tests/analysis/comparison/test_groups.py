"""What `compare` takes for one sample, and for the same row."""

import numpy as np
import pytest
from sacrebleu import corpus_bleu

from embedscore.analysis import compare
from tests.support.helpers import write_rows
from tests.support.saved import command, save

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.mark.parametrize("column", ["question_id", "question", "prompt"])
def test_rollouts_of_one_question_are_one_sample(column, capsys):
    chance = np.random.default_rng(3)
    asked = [f"q{index // 32}" for index in range(320)]
    for name in "ab":
        save(
            f"{name}.jsonl", chance.random(10).repeat(32).tolist(), id=range(320), **{column: asked}
        )
    grouped = command("compare a.jsonl b.jsonl --format json", capsys).json["systems"]
    assert min(each["p"] for each in grouped) > 0.05
    assert all(each["high"] - each["low"] > 0.2 for each in grouped)


def test_equal_outcomes_have_an_interval():
    first, second = compare({"a": [1] * 20, "b": [1] * 20}).systems
    assert (first.low, first.high) == (pytest.approx(0.8316, abs=1e-4), 1)  # Clopper and Pearson
    assert second.difference_low < -0.1 < 0.1 < second.difference_high


def test_bleu_is_ranked_by_its_corpus_score(capsys):
    long = " ".join(f"w{index}" for index in range(60))
    references = ["a b c d"] * 30 + [long] * 10
    systems = {"short": ["a b c d"] * 30 + ["x " * 60] * 10, "long": ["x y z q"] * 30 + [long] * 10}
    for name, texts in systems.items():
        write_rows(name, [{"hyp": c, "ref": r} for c, r in zip(texts, references, strict=True)])
    found = command("compare short long --metric bleu --format json", capsys).json
    assert found["verdict"].startswith("long is better than short by corpus BLEU")
    for each in found["systems"]:
        assert each["mean"] == pytest.approx(corpus_bleu(systems[each["name"]], [references]).score)


def test_the_gate_fails_when_most_rows_did(capsys):
    save("old.jsonl", [0.5] * 10)
    save("new.jsonl", [0.5] * 3 + [None] * 7)
    run = command("compare old.jsonl new.jsonl --fail-on-regression", capsys)
    assert run.code == 1 and "7 of 10 rows failed" in run.out


def test_the_verdict_follows_the_tiers_and_shows_the_runner_up(capsys):
    noise = np.random.default_rng(0).normal(0, 0.001, (8, 40))
    names = [save(f"s{i}.jsonl", (0.2 + i / 10 + noise[i]).tolist()) for i in range(8)]
    out = command(f"compare {' '.join(names)}", capsys).out
    assert "s7 is best by BERTScore. Tier 2 has s6. Tier 3 has s5." in out
    assert out.count("Rows that got worst") == 1 and "worst in s6 against s7" in out


def test_runs_that_skipped_other_rows_are_paired_by_their_input(capsys):
    texts = ["a", "b c", "d e f", "g h i j"]
    for name, gap in (("x", 0), ("y", 3)):
        rows = [{"hyp": None if i == gap else t, "ref": "d e f"} for i, t in enumerate(texts)]
        write_rows(f"{name}.json", rows)
        command(f"score {name}.json --metric chrf --skip-missing -o {name}.jsonl", capsys)
    assert command("compare x.jsonl y.jsonl", capsys).refuses("different rows")
    found = command("compare x.jsonl y.jsonl --skip-missing --format json", capsys).json
    assert [each["ties"] for each in found["systems"]] == [2, 2]


def test_files_in_another_order_are_not_paired_by_position(capsys):
    save("a.jsonl", [0.1, 0.9], question=["x", "y"])
    save("b.jsonl", [0.9, 0.1], question=["y", "x"])
    assert command("compare a.jsonl b.jsonl", capsys).refuses("The questions differ")
