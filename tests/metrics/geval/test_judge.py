"""Endpoints that refuse, lack probabilities or say nothing."""

import numpy as np
import pytest

from embedscore.rewards import Reward
from tests.support.helpers import assert_close, refused
from tests.support.judges import completion, judge, said_in, token
from tests.support.server import mock_endpoint

pytestmark = pytest.mark.filterwarnings("ignore:A row has no score", "ignore:A reply has no prob")
WEIGHTED = completion("4", tokens=[token("4", _4=0.5, _2=0.5)])
FILTERED = 400, {"error": {"message": "The prompt was filtered."}}, {}


def recording(reply):
    bodies = []
    return mock_endpoint(lambda body, _: bodies.append(body) or reply(body)), bodies


def texts(word, count):
    return [f"{word} {number}" for number in range(count)]


@pytest.mark.parametrize("refuses", [True, False])
@pytest.mark.parametrize("most", [1, 10])
def test_samples_where_there_are_no_probabilities(refuses, most):
    replies = iter(["2", "5", "2", "no"] * 4)

    def reply(body):
        count = body.get("n", 1)
        if "max_tokens" in body:
            return 400, {"error": "Use 'max_completion_tokens' instead."}, {}
        if refuses and ("logprobs" in body or count > most):
            return 400, {"error": "logprobs is not supported" if "logprobs" in body else "no"}, {}
        if body["temperature"] == 0:
            return completion("1")
        return completion(*(next(replies) for _ in range(min(count, most))))

    endpoint, bodies = recording(reply)
    with endpoint as url:
        scorer = judge(url, samples=4, concurrency=1)
        with pytest.warns(match="rated by samples"):
            assert_close(scorer.score(["a"]).geval, 3)
        bodies.clear()
        scores = scorer.score(["b"])
    assert (scores.geval.tolist(), scores.sampled.tolist()) == ([3], [True])
    assert len(bodies) == (4 if most == 1 else 1) + (not refuses)


def test_one_reply_with_no_probabilities_moves_no_other_row():
    endpoint, bodies = recording(
        lambda body: completion(*"5" * body.get("n", 1)) if said_in(body) == "odd" else WEIGHTED
    )
    with endpoint as url:
        scores = judge(url, concurrency=1).score(["odd", *texts("a", 20)])
        assert len(bodies) == 22
        assert judge(url, method="weighted").score(["odd", "a"]).failed.tolist() == [True, False]
    assert_close(scores.geval, [5] + [3] * 20)
    assert scores.sampled.tolist() == [True] + [False] * 20


def test_a_constraint_is_asked_for_until_it_is_refused():
    refusal = 400, {"error": "response_format is unavailable"}, {}
    endpoint, bodies = recording(lambda body: refusal if "response_format" in body else WEIGHTED)
    with endpoint as url:
        assert_close(judge(url, concurrency=1).score(texts("a", 3)).geval, [3] * 3)
    assert ["response_format" in body for body in bodies] == [True, False, False, False]


@pytest.mark.parametrize("good_first", [True, False])
def test_refused_rows_are_flagged_and_cost_the_others_nothing(good_first):
    endpoint, bodies = recording(lambda body: FILTERED if "bad" in said_in(body) else WEIGHTED)
    with endpoint as url:
        scorer = judge(url, concurrency=1)
        scorer.score(texts("good", good_first))
        assert scorer.score(texts("bad", 12)).failed.all()
        bodies.clear()
        assert_close(scorer.score(texts("later", 5)).geval, [3] * 5)
        assert ["response_format" in body for body in bodies] == [True] * 5
        reward = Reward("geval", "m", endpoint=url, criterion="fluency")
        assert reward(completions=texts("bad", 12)) == [None] * 12


def test_settings_that_are_always_refused_end_the_job():
    with mock_endpoint(lambda *_: FILTERED) as url, refused("Every request has failed.*filtered"):
        judge(url).score(texts("a", 99))


def test_empty_replies_are_not_paid_for_to_the_end():
    endpoint, bodies = recording(lambda _: completion(None, finish_reason="length"))
    with endpoint as url, refused("max_tokens.*reasoning_effort"):
        judge(url).score(texts("a", 99))
    assert len(bodies) < 13


def test_further_settings_replace_ours():
    extra = {"chat_template_kwargs": {"enable_thinking": False}, "response_format": None}
    endpoint, bodies = recording(lambda _: WEIGHTED)
    with endpoint as url:
        scorer = judge(url, extra_body=extra)
        assert not np.isnan(scorer.score(["a"]).geval).any()
        assert scorer.signature != judge(url).signature
    assert bodies[0]["chat_template_kwargs"] == extra["chat_template_kwargs"]
    assert "response_format" not in bodies[0]


def test_too_many_samples_at_once_do_not_cost_the_constraint():
    refusal = 400, {"error": "n_cmpl cannot be greater than the number of slots"}, {}
    endpoint, bodies = recording(lambda body: refusal if "n" in body else completion("4"))
    with endpoint as url:
        assert judge(url, method="sampled").score(["a"]).geval == 4
    assert all("response_format" in body for body in bodies)
