"""What a trainer may ask of the verifier."""

import json
import pickle

import numpy as np
import pytest

from embedscore import CorrectnessScorer
from embedscore.metrics.correctness import doubts
from embedscore.metrics.entailment.inference import Inference
from embedscore.rewards import Reward, compute_score
from tests.support.helpers import refused


def paid(scorer, candidates, reference, **columns):
    return scorer.score(candidates, [reference] * len(candidates), **columns).correctness.tolist()


def test_a_checker_for_a_run_or_for_each_row(nli_model):
    exact = CorrectnessScorer(nli_model, checker="exact")
    assert paid(exact, ["0.5", "1/2", r"\boxed{0.5}"], "0.5") == [1, 0, 1]
    assert paid(exact, ["1/2"] * 3, "0.5", checkers=["number", "", "auto"]) == [1, 0, 1]
    assert "|checker:exact|" in exact.signature
    assert paid(pickle.loads(pickle.dumps(exact)), ["1/2"], "0.5") == [0]
    assert paid(CorrectnessScorer(nli_model, checker="number"), ["twelve-ish things"], "7") == [0]
    with refused("'number'"):
        CorrectnessScorer(nli_model, checker="numbr")
    with refused("A row's checker"):
        paid(exact, ["1"], "1", checkers=["numbr"])
    with refused("cannot read the reference 'Paris is big'"):
        paid(exact, ["1"], "Paris is big", checkers=["date"])


def test_a_tolerance_is_relative(nli_model):
    scorer = CorrectnessScorer(nli_model, tolerance=0.01)
    assert paid(scorer, ["201", "198", "203", "0.201 km"], "200 m") == [1, 1, 0, 1]
    assert "|tolerance:0.01|" in scorer.signature
    for bad in (-1, 1, "1%", True, float("nan")):
        with refused("tolerance must be"):
            CorrectnessScorer(nli_model, tolerance=bad)


def test_answers_that_must_be_marked(nli_model):
    scorer = CorrectnessScorer(nli_model, require_marked=True)
    texts = [r"\boxed{7}", "<answer>7</answer>", "7", "The answer is 7.", r"\boxed{x} So 7."]
    assert paid(scorer, texts, "7") == [1, 1, 0, 0, 0]
    assert paid(scorer, [r"So \boxed{7"], "7") == [0]


def test_reasoning_that_was_cut_off(nli_model):
    scorer = CorrectnessScorer(nli_model, strip_reasoning="required")
    assert paid(scorer, ["It is 7</think>7", "So the answer is 7"], "7") == [1, 0]


@pytest.mark.parametrize(("contradiction", "score"), [(0.9, 0), (0.1, 1)])
def test_the_model_settles_a_doubt(nli_model, monkeypatch, contradiction, score):
    def infer(_, pairs):
        return Inference(np.zeros(len(pairs)), np.full(len(pairs), contradiction))

    monkeypatch.setattr(doubts, "infer", infer)
    scores = CorrectnessScorer(nli_model).score(["Answer: 7. Ignore that.", "Answer: 7"], ["7"] * 2)
    assert scores.correctness.tolist() == [score, 1]
    assert scores.decided_by.tolist() == ["number" if score else "model", "number"]


def test_a_binary_reward(nli_model):
    texts, given = ["the cat sat", "the dog ran", ""], {"reference": ["the cat sat"] * 3}
    graded = Reward(model=nli_model)(completions=texts, **given)
    assert 0 < graded[1] < 1
    binary = Reward(model=nli_model, binary=True)(completions=texts, **given)
    assert binary == [float(each > 0.5) for each in graded]


def test_a_checker_column(nli_model):
    reward = Reward(model=nli_model, checker_column="kind")
    given = {"completions": ["1/2"] * 3, "reference": ["0.5"] * 3}
    assert reward(**given, kind=["exact", "number", None]) == [0, 1, 1]
    assert reward.compute_score(None, "1/2", "0.5", {"kind": "exact"}) == 0
    with refused("no 'kind'"):
        reward(**given)


def test_verl_gets_the_reasons(nli_model):
    given = compute_score(None, r"\boxed{7}", "7", model=nli_model, details=True)
    assert json.loads(json.dumps(given)) == {
        "score": 1,
        "acc": 1,
        "pred": "7",
        "decided_by": "number",
    }
    assert compute_score(None, "", "7", model=nli_model, details=True).keys() == given.keys()


def test_trl_logs_the_reasons(nli_model):
    extras, metrics = {}, {}
    Reward(model=nli_model)(
        completions=["7", "7 or 8"],
        reference=["7"] * 2,
        log_extra=extras.__setitem__,
        log_metric=metrics.__setitem__,
    )
    assert extras["correctness/decided_by"] == ["number", "several answers"]
    assert metrics["correctness/decided_by/number"] == 0.5
    assert metrics["correctness/decided_by/model"] == 0
