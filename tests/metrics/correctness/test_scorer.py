import pickle
import unicodedata

import numpy as np
import pytest

from embedscore import CorrectnessScorer
from embedscore.analysis import select
from embedscore.metrics.correctness import tricks
from embedscore.rewards import Reward
from tests.support import cases
from tests.support.helpers import (
    assert_close,
    finish,
    recorded,
    refused,
    sentences,
    start,
    values,
    write_rows,
)
from tests.support.inference import CANDIDATES, CLAIMS, QUESTIONS, REFERENCES

RIGHT, WRONG = [1, 1, 1, 0], [0, 0, 0, 1]


def test_three_fields_are_the_models_own_numbers(nli_model):
    first, second = zip(*cases.TEXT_PAIRS, strict=True)
    _, contradiction, entailment = np.transpose(recorded("classifier/deberta-v2"))
    scorer = CorrectnessScorer(nli_model, overflow="truncate")
    forward, backward = scorer.score(second, first), scorer.score(first, second)
    real = (forward.decided_by == "model") & (backward.decided_by == "model")
    real &= [unicodedata.is_normalized("NFC", "".join(pair)) for pair in cases.TEXT_PAIRS]
    assert real.sum() > 10
    assert_close(forward.supported[real], entailment[real], 1e-5)
    assert_close(backward.covered[real], entailment[real], 1e-5)
    assert_close(forward.contradiction[real], backward.contradiction[real])
    assert (forward.contradiction >= contradiction - 1e-5)[real].all()


def test_no_score_depends_on_its_batch(correctness, faithfulness):
    together = correctness.score(CANDIDATES, REFERENCES, QUESTIONS)
    for index, row in enumerate(zip(CANDIDATES, REFERENCES, QUESTIONS, strict=True)):
        alone = pickle.loads(pickle.dumps(correctness)).score(*([text] for text in row))
        assert_close(values(alone), values(together)[:, index])
    assert together.empty.tolist() == [False, False, False, True]
    assert (values(together)[:, 3] == 0).all()
    unasked = correctness.score(CANDIDATES, REFERENCES)
    assert abs(together.supported[0] - unasked.supported[0]) > 1e-5
    many = faithfulness.score(
        CLAIMS * 50, [f"{text}. The cat sat." for text in sentences(150, 0, 60)]
    )
    alone = faithfulness.score(CLAIMS[1:2], [f"{sentences(150, 0, 60)[148]}. The cat sat."])
    assert_close(many.faithfulness[148], alone.faithfulness)
    assert len(correctness.score([], []).empty) == len(faithfulness.score([], []).claims) == 0


def test_the_best_reference_wins_though_some_get_one_pass(correctness, passes):
    group = sentences(30)
    for candidate in sentences(5, seed=1):
        each = values(correctness.score([candidate] * 30, group))
        assert_close(values(correctness.score([candidate], [group])), each[:, each[0].argmax()])
    passes.clear()
    assert correctness.score([group[7]], [group]).correctness == 1
    assert sum(passes) == 31


def test_checkers_decide_without_the_model(correctness, passes):
    worked = "6 * 7 = 42, so $\\boxed{42}$."
    rows = [(worked, "42"), ("5 m", ["5 km", "6 km"]), ("41 or 42", "42"), ("(B)", "B"), ("", "4")]
    scores = correctness.score(*zip(*rows, strict=True))
    assert not passes
    assert values(scores).T.tolist() == [RIGHT, WRONG, WRONG, RIGHT, [0] * 4]
    assert scores.answer.tolist() == ["42", "5 m", "41 or 42", "B", ""]
    assert scores.decided_by.tolist() == ["number", "quantity", "several answers", "option", ""]
    assert scores.empty.tolist() == [False] * 4 + [True]
    assert "formula:3" in scores.signature


def test_the_model_reads_the_answer_and_not_the_working(correctness):
    working = " ".join(f"{number} + 2 = {number + 2}." for number in range(500))
    texts = ["it was the cat", f"{working}\nAnswer: it was the cat"]
    scores = correctness.score(texts, [["7", "the dog"]] * 2)
    assert scores.correctness[0] == scores.correctness[1] > 0
    assert (scores.answer[1], scores.decided_by[1]) == (texts[0], "model")


def test_no_graph_is_opened_for_rows_that_need_none(nli_model, correctness):
    script = f"""
import sys, onnxruntime, embedscore
onnxruntime.InferenceSession = None
scorer = embedscore.CorrectnessScorer({str(nli_model)!r})
print(scorer.score(["42.0"], ["42"]).correctness, "pint" in sys.modules)
"""
    assert finish(start("-c", script))[:2] == (0, "[1.] False\n")


@pytest.mark.parametrize(("package", "row"), [("pint", "5000 m|5 km"), ("mpmath", "2π|π+π")])
def test_a_missing_library_is_named(package, row):
    script = f"""
import sys
sys.modules[{package!r}] = None
from embedscore.metrics.correctness.verifier import verify
verify(*{row!r}.split("|"), "")
"""
    assert f"needs {package}. Run: pip install {package}" in finish(start("-c", script))[2]


def test_no_completion_makes_a_reward_raise(nli_model):
    reference = ". ".join(sentences(40))
    reward = Reward("correctness", nli_model)
    assert reward(completions=["Wait. " * 2600, reference], reference=[reference] * 2) == [0, 1]


def test_answers_in_files_and_explanations(nli_model, cli):
    rows = [
        {"candidate": c, "reference": r} for c, r in (("It is 1/2.", "0.5"), ("it ran", "the cat"))
    ]
    flags = f"--metric correctness --model {nli_model}"
    write_rows("a.jsonl", rows)
    found = cli(f"score a.jsonl {flags} --format jsonl").rows
    assert [(r["answer"], r["decided_by"]) for r in found] == [
        ("1/2", "number"),
        ("it ran", "model"),
    ]
    shown = cli(f"explain a.jsonl {flags}").out
    assert "It equals the reference." in shown and "The model finds" in shown
    typed = f"explain --candidate-text '<b>6*7' --reference-text 42 {flags} --format"
    assert "<b>" not in cli(f"{typed} html").out
    asked = cli(f"explain --candidate-text 6*7 --reference-text 42 --question-text 6*7? {flags}")
    assert "It repeats the question" in asked.out
    write_rows("b.jsonl", [row | {"answer": "mine"} for row in rows])
    [first, _] = cli(f"score b.jsonl {flags} --format jsonl").rows
    assert (first["answer"], first["correctness_answer"]) == ("mine", "1/2")


@pytest.mark.parametrize(
    ("answer", "count"),
    [
        ("Canberra", 1),
        ("Yes, it is.", 1),
        ("1,500,000", 1),
        ("It was signed on July 4, 1776, by the members of the Congress.", 1),
        ("Canberra or Sydney", 2),
        ("yes, no", 2),
        ("A, B, C, D", 4),
        ("It is Canberra. It is Sydney.", 2),
    ],
)
def test_alternatives(answer, count):
    assert tricks.alternatives(answer) == count


def test_text_past_the_window_is_read_or_paid_for(nli_model, correctness):
    filler = ". ".join(sentences(60))
    texts = [f"{filler}. The dog ran.", f"{filler}. It is Paris."], ["the cat sat on the mat"] * 2
    whole = correctness.score(*texts)
    assert np.ptp(whole.supported) > 1e-6 and not whole.truncated.any()
    cutting = CorrectnessScorer(nli_model, overflow="truncate")
    cut = cutting.score([filler, f"{filler}. {' '.join(sentences(60, seed=5))}"], texts[1])
    assert cut.truncated.all() and cut.correctness[1] < 0.6 * cut.correctness[0]
    with refused(r"candidates\[0\] has \d+ tokens together"):
        CorrectnessScorer(nli_model, overflow="error").score(*texts)
    assert correctness.score(["it"], ["the"], [filler]).truncated.all()
    with refused(r"questions\[0\] has over 39 tokens"):
        CorrectnessScorer(nli_model, overflow="error").score(["it"], ["the"], [filler])


def test_repeating_the_answer_loses_most_of_its_score(correctness, monkeypatch):
    texts = ["the cat sat. " * 30], ["the cat sat."]
    [repeated] = correctness.score(*texts).correctness
    monkeypatch.setattr(tricks, "freshness", lambda _: 1.0)
    [unpunished] = correctness.score(*texts).correctness
    assert 0 < repeated < 0.1 * unpunished


def test_select(correctness):
    assert select(correctness, ["it ran", "the cat sat on it", "the cat sat on it"]).index == 1


def test_correctness_in_the_commands(nli_model, correctness, cli):
    sides = zip(CANDIDATES, REFERENCES, [None, *QUESTIONS[1:]], strict=True)
    rows = [{"candidate": c, "reference": r, "question": q, "human": len(c)} for c, r, q in sides]
    del rows[0]["question"]
    write_rows("a.jsonl", rows)
    expected = correctness.score(CANDIDATES, REFERENCES, ["", *QUESTIONS[1:]]).correctness
    flags = f"--metric correctness --model {nli_model} --format"
    assert_close([row["correctness"] for row in cli(f"score a.jsonl {flags} jsonl").rows], expected)
    systems = cli(f"compare a.jsonl a.jsonl {flags} json").json["systems"]
    assert_close(systems[0]["mean"], expected.mean())
    [found] = cli(f"correlate a.jsonl --human human {flags} json").json["metrics"]
    assert_close(
        found["segment"]["pearson"], np.corrcoef(expected, [r["human"] for r in rows])[0, 1]
    )
    write_rows("b.jsonl", [row | {"question": "other"} for row in rows])
    assert cli(f"compare a.jsonl b.jsonl {flags} json").refuses("the questions differ")


def test_one_column_as_the_reference_and_the_source(nli_model, cli):
    rows = zip(CANDIDATES, REFERENCES, strict=True)
    write_rows("a.jsonl", [{"candidate": c, "reference": r, "human": len(c)} for c, r in rows])
    line = f"correlate a.jsonl --human human --metric faithfulness,chrf --model {nli_model}"
    line += " --format json --source-field reference"
    assert cli(line).refuses("since another flag names 'reference'")
    assert len(cli(f"{line} --reference-field reference").json["metrics"]) == 2
