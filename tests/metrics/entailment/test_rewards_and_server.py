import json
import pickle

import httpx2

from embedscore.client import Client
from embedscore.rewards import Reward
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from tests.support.helpers import assert_close, refused, values
from tests.support.inference import CANDIDATES, CLAIMS, QUESTIONS, REFERENCES, SOURCES
from tests.support.server import ask, serving
from tests.support.support_bot import chat


def test_rewards(nli_model, correctness, faithfulness):
    asked = correctness.score(CANDIDATES, REFERENCES, QUESTIONS).correctness
    columns = {"completions": CANDIDATES, "reference": REFERENCES}
    assert_close(Reward(model=nli_model)(prompts=QUESTIONS, **columns), asked)
    unasked = Reward(model=nli_model, question_column=False)(prompts=QUESTIONS, **columns)
    assert_close(unasked, correctness.score(CANDIDATES, REFERENCES).correctness)
    reward = pickle.loads(pickle.dumps(Reward("correctness", nli_model, question_column="prompt")))
    chats = [[{"role": "user", "content": text}] for text in QUESTIONS]
    assert_close(reward(prompts=chats, **columns), asked)
    queries = [q + c for q, c in zip(QUESTIONS, CANDIDATES, strict=True)]
    assert_close(reward.reward_func(queries, QUESTIONS, REFERENCES)["rewards"], asked)
    by_column = Reward("correctness", nli_model, question_column="q")
    assert_close(by_column(q=QUESTIONS, **columns), asked)
    assert_close(
        by_column.compute_score("d", CANDIDATES[0], REFERENCES[0], {"q": "it sat?"}), asked[0]
    )
    with refused("got no 'q' to take as the question"):
        by_column.compute_score("d", "it", "it", {})
    with refused("reads no question"):
        Reward("semscore", question_column="prompt")
    grounded = Reward("faithfulness", nli_model)(
        completions=CLAIMS, context=SOURCES, reference=CLAIMS
    )
    assert_close(grounded, faithfulness.score(CLAIMS, SOURCES).faithfulness)


def test_the_server(correctness, faithfulness):
    rules = Rules("correctness", None, 0, False, True, "prompt")
    expected = correctness.score(CANDIDATES, REFERENCES, QUESTIONS)
    with serving(build_app(correctness, Options(rules))) as url:
        assert_close(values(Client(url).score(CANDIDATES, REFERENCES, QUESTIONS)), values(expected))
        named = {"candidates": ["1/2"], "references": ["0.5"], "checkers": ["exact"]}
        assert ask(url, "/v1/score", named)[1]["correctness"] == [0]
        assert ask(url, "/v1/score", named | {"checkers": ["exakt"]})[0] == 422
        body = {
            "query": ["it sat?" + CANDIDATES[0]],
            "prompts": ["it sat?"],
            "labels": REFERENCES[:1],
        }
        assert_close(ask(url, "/get_reward", body)[1]["rewards"], expected.correctness[0])
    expected = faithfulness.score(CLAIMS, SOURCES).claims
    with serving(
        build_app(faithfulness, Options(Rules("faithfulness", None, 0, False, True)))
    ) as url:
        assert Client(url).score(CLAIMS, sources=SOURCES).claims == expected
        assert Client(url).score(CLAIMS, SOURCES).claims == expected
        assert "evidence" in json.dumps(ask(url, "/openapi.json")[1])
        with refused(r"sources\[0\] goes past"):
            Client(url).score(["It."], sources=["a" * 1_000_001])


def test_both_metrics_load_one_model(correctness, faithfulness):
    first, second = (each._core.model for each in (correctness, faithfulness))
    assert first.backend is second.backend
    assert first.classifier.backend is second.classifier.backend


def test_the_server_guards_a_conversation(faithfulness):
    asked = chat("Is the cat on the mat?", "Yes.", "And the dog?")
    texts = {"questions": [asked] * 2, "sources": ["the dog ran on the mat.", []]}
    expected = faithfulness.score(["Yes."] * 2, **texts)
    with serving(
        build_app(faithfulness, Options(Rules("faithfulness", None, 0, True, True)))
    ) as url:
        low, high = (Client(url).score(["Yes."] * 2, **texts, threshold=at) for at in (0, 0.999))
        series = httpx2.get(f"{url}/metrics", trust_env=False).text
    assert_close(low.weakest, expected.weakest, 1e-5)
    assert (low.unsupported.tolist(), high.unsupported.tolist()) == ([0, 1], [1, 1])
    assert "embedscore_unsupported_total 3.0" in series
    assert "embedscore_weakest_count 4.0" in series
