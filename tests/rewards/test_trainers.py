"""Each trainer's own way to call a reward."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from embedscore import ChrFScorer
from embedscore.rewards import Reward, reward_func, slime_reward
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from tests.support.server import ask, serving

ASKED = [{"role": "user", "content": "Which?"}]


def said(text):
    return [{"role": "assistant", "content": text}]


@pytest.fixture
def chrf_in_the_environment(monkeypatch):
    monkeypatch.setenv("EMBEDSCORE_REWARD", json.dumps({"metric": "chrf"}))


def test_ms_swift_passes_the_completions_first():
    messages = [ASKED + said("cat"), ASKED + said("dog")]
    assert Reward("chrf")(["cat", "dog"], messages=messages, solution=["cat", "cat"]) == [100, 0]


def test_verifiers_passes_a_group_of_rollouts():
    group = {
        "prompts": [ASKED] * 3,
        "completions": [said("cat"), said("dog"), said("cat")],
        "answers": ["cat", "cat", ""],
        "states": [{"info": {"other": "dog"}}] * 3,
    }
    with pytest.warns(match="gets the floor"):
        assert Reward("chrf")(**group) == [100, 0, 0]
    assert Reward("chrf", reference_column="other")(**group) == [0, 100, 0]


@pytest.mark.usefixtures("chrf_in_the_environment")
def test_slime_passes_a_sample_or_a_group():
    cat, dog = (
        SimpleNamespace(prompt=ASKED, response=f"{text}<|im_end|>", label="cat", metadata={})
        for text in ("cat", "dog")
    )
    assert asyncio.run(slime_reward(None, cat)) == 100
    assert asyncio.run(slime_reward(None, [cat, dog])) == [100, 0]


def test_slime_through_the_server():
    app = build_app(ChrFScorer(), Options(Rules("chrf", None, 0, False, True)))
    with serving(app) as url:
        found = [
            ask(url, "/v1/reward", {"prompt": ASKED, "response": "cat", "label": label})[:2]
            for label in ("cat", "dog", None)
        ]
    assert found == [(200, 100), (200, 0), (200, 0)]


@pytest.mark.usefixtures("chrf_in_the_environment")
def test_one_odd_sample_does_not_end_an_openrlhf_run():
    with pytest.warns(match="That sample gets the floor"):
        reply = reward_func(["Say: cat", "other", 7], ["Say: "] * 3, ["cat"] * 3)
    assert reply["rewards"] == [100, 0, 0]
