"""The server, under a real uvicorn."""

import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from embedscore import BERTScorer, SemScorer
from embedscore.client import Client
from embedscore.rewards import Reward
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from tests.support.cases import CANDIDATES, REFERENCES
from tests.support.helpers import (
    AS_REFERENCES,
    assert_close,
    finish,
    on_cases,
    recorded,
    refused,
    sentences,
    start,
)
from tests.support.server import Brake, answer, ask, mock_endpoint, send, serving, until

RULES = Rules("bertscore", None, -1.0, False, True)
SAMPLE = {"query": ["Say it: the cat</s>"], "prompts": ["Say it:"], "labels": ["the cat"]}


def pair(text="the cat"):
    return {"candidates": [text], "references": ["the cat"]}


@pytest.fixture(scope="module")
def url(bert):
    with serving(
        build_app(BERTScorer(bert, layer=2, **AS_REFERENCES), Options(RULES, max_body=10**6))
    ) as url:
        yield url


@pytest.fixture
def jammed(bert, monkeypatch):
    """A server with two places. One is taken, by a request that holds up the model."""
    with serving(
        build_app(BERTScorer(bert, layer=2, **AS_REFERENCES), Options(RULES, max_queue=2))
    ) as url:
        brake = Brake(monkeypatch)
        first = send(url, "/v1/score", pair("wait"))
        until(lambda: brake.calls)
        yield url, brake
        brake.release.set()
        assert answer(first)[0] == 200


def queue_is(url, size):
    until(lambda: f"embedscore_queue {size}.0" in ask(url, "/metrics")[1])


def test_scores(url):
    status, reply, _ = ask(url, "/v1/score", {"candidates": CANDIDATES, "references": REFERENCES})
    assert (status, list(reply)) == (200, "precision recall f1 truncated empty signature".split())  # noqa: SIM905
    assert_close(list(reply.values())[:3], recorded("bertscore/bert"), 2e-6)
    assert_close(on_cases(Client(url)), recorded("bertscore/bert"), 2e-6)
    assert Client(url).score([], []).f1.shape == (0,)
    assert ask(url, "/info")[1]["signature"] == reply["signature"]
    assert ask(url, "/health")[:2] == (200, {"status": "ready"})
    assert (
        'requests_total{metric="bertscore",route="/v1/score",status="200"}'
        in ask(url, "/metrics")[1]
    )
    assert "candidates" in str(ask(url, "/openapi.json")[1]["paths"]["/v1/score"])


def test_semscore(bert):
    with serving(build_app(SemScorer(bert, **AS_REFERENCES), Options(RULES))) as url:
        assert_close(on_cases(Client(url)), recorded("semscore/no-modules"), 2e-6)
        with refused("runs semscore, and not 'bertscore'"):
            Reward("bertscore", url=url)(completions=["a"], reference=["b"])


def test_concurrent_clients_each_get_their_own_score(url, bert):
    texts = sentences(64)
    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(lambda text: ask(url, "/v1/score", pair(text))[1]["f1"][0], texts))
    assert_close(found, BERTScorer(bert, layer=2).score(texts, ["the cat"] * 64).f1)


def test_the_client_splits_a_large_call(url):
    texts = ["cat " * 100_000] * 3 + ["the cat"]
    assert Client(url).score(texts, texts).truncated.tolist() == [True] * 3 + [False]
    with refused(r"candidates\[3\] has over"):
        Client(url).score([f"a{' ' * 400_000}b"] * 3 + texts[:1], ["a"] * 4, overflow="error")


def test_rewards_through_the_server(url, bert):
    columns = {"completions": CANDIDATES, "reference": [f"{r} cat" for r in CANDIDATES[::-1]]}
    assert_close(
        Reward("bertscore", url=url)(**columns), Reward("bertscore", bert, layer=2)(**columns)
    )
    reply = ask(url, "/get_reward", SAMPLE)[1]
    assert_close([reply["rewards"], reply["scores"]], [1, 1])
    long = {
        "query": ["Say: " + "cat " * 200 + "x ! " * 200],
        "prompts": ["Say:"],
        "labels": ["cat " * 200],
    }
    assert ask(url, "/get_reward", long)[1]["rewards"][0] < 0.99


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "Invalid JSON"),
        (b"\xff", 400, "UTF-8"),
        (b"[" * 99_999, 400, "Invalid JSON"),
        (b'{"candidates": ["\\ud800"], "references": ["a"]}', 400, "Invalid JSON"),
        (b"[]", 422, "The body"),
        ({"candidates": ["a"]}, 422, "references: Field required"),
        ({"candidates": ["a", None], "references": ["a", "b"]}, 422, "candidates[1]"),
        ({"candidates": ["a"], "references": [[1]]}, 422, "references[0]"),
        ({"candidates": ["a"], "references": [[]]}, 422, "empty list"),
        ({"candidates": ["a"], "references": []}, 422, "1 candidates and 0 references"),
        (pair() | {"model": "other"}, 422, "model: Extra inputs"),
        (pair("cat " * 200) | {"overflow": "error"}, 422, "202 tokens"),
        (iter([b" " * 600_000] * 2), 413, "over 1,000,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests(url, body, status, cause):
    found, reply, _ = ask(url, "/v1/score", body)
    assert (found, cause in reply["detail"]) == (status, True), reply


@pytest.mark.parametrize("broken", [b'"Say: \\ud83d the cat"', b'"Say: \xf0\x9f the cat"', b"null"])
def test_one_broken_completion_fails_no_other_reward(url, broken):
    body = b"""{"query": [%s, "Say: the cat"], "prompts": ["Say:", "Say:"],
                "labels": ["the cat", {"target": ["the cat", 7]}]}"""
    status, reply, _ = ask(url, "/get_reward", body % broken)
    assert (status, reply["rewards"][0] > 0) == (200, broken != b"null")
    assert_close(reply["rewards"][1], 1)


def test_a_large_body_is_refused_before_it_is_sent(url):
    assert ask(url, "/v1/score", b"", {"Content-Length": "2000000"})[0] == 413


def test_overload(jammed):
    url, brake = jammed
    second = send(url, "/v1/score", pair())
    queue_is(url, 2)
    status, _, headers = ask(url, "/v1/score", pair())
    assert (status, headers["Retry-After"], ask(url, "/health")[0]) == (429, "1", 200)
    patient = [send(url, "/get_reward", SAMPLE) for _ in range(5)]
    queue_is(url, 7)
    with ThreadPoolExecutor() as pool:
        retrying = pool.submit(Client(url).score, ["a"], ["a"])
        until(lambda: 'status="429"} 2.0' in ask(url, "/metrics")[1])
        brake.release.set()
        assert_close(retrying.result().f1, 1)
    assert {answer(each)[0] for each in (second, *patient)} == {200}
    queue_is(url, 0)


def test_a_request_whose_client_has_gone_is_dropped(jammed):
    url, brake = jammed
    gone = send(url, "/v1/score", pair("gone"))
    queue_is(url, 2)
    gone.close()
    queue_is(url, 1)
    brake.release.set()
    assert ask(url, "/v1/score", pair())[0] == 200
    assert brake.calls == [["wait"], ["the cat"]]


def test_the_key(bert):
    with serving(
        build_app(BERTScorer(bert, layer=2, **AS_REFERENCES), Options(RULES, key="sesame"))
    ) as url:
        wrong = {"Authorization": "Bearer sesam\xe9"}
        assert (
            ask(url, "/v1/score", pair(), wrong)[0]
            == ask(url, "/v1/score?key=sesame", pair())[0]
            == 401
        )
        assert [ask(url, path)[0] for path in ("/info", "/metrics", "/health")] == [401, 401, 200]
        assert [ask(url, f"/get_reward{q}", SAMPLE)[0] for q in ("", "?key=sesame")] == [401, 200]
        assert_close(Client(url, api_key="sesame").score(["a"], ["a"]).f1, 1)
        with refused("HTTP 401: The API key"):
            Client(url).score(["a"], ["a"])


def test_the_client_and_a_server_that_is_not_ours():
    with mock_endpoint(lambda *_: (200, {"ok": True}, {})) as url, refused("Check the URL"):
        Client(url).score(["a"], ["b"])
    with refused(r"gave no answer.*\(2 tries\)"):
        Client(url, retries=1).score(["a"], ["b"])
    with refused("must be like http"):
        Client("localhost:8000")


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_the_command_finishes_what_it_accepted(bert, cli):
    with ExitStack() as stack:
        process = start("-m", "embedscore", "serve", "--model", bert, "--layer", 2, "--port", 0)
        stack.callback(process.kill)
        url = re.search(r"http://127\.0\.0\.1:(\d+)", process.stderr.readline())
        assert cli(f"serve --port {url[1]}").refuses("Cannot listen")
        texts = sentences(4000, words=40)
        request = send(url[0], "/v1/score", {"candidates": texts, "references": texts[::-1]})
        queue_is(url[0], 1)
        process.send_signal(signal.SIGTERM)
        assert len(answer(request)[1]["f1"]) == 4000
        assert finish(process) == (0, "", "")
    assert cli("serve --idf").refuses("depend on its batch")
