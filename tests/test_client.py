import asyncio
import threading
import time

import pytest

from embedscore import BERTScorer
from embedscore import client as module
from embedscore.client import AsyncClient
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from tests.support.cases import CANDIDATES, REFERENCES
from tests.support.helpers import AS_REFERENCES, assert_close, recorded, refused, values
from tests.support.server import Brake, ask, mock_endpoint, serving, until


@pytest.fixture(scope="module")
def url(bert):
    options = Options(Rules("bertscore", None, -1.0, False, True))
    with serving(build_app(BERTScorer(bert, layer=2, **AS_REFERENCES), options)) as url:
        yield url


def test_the_async_client(url):
    async def each_pair():
        async with AsyncClient(url) as client:
            calls = (client.score([c], [r]) for c, r in zip(CANDIDATES, REFERENCES, strict=True))
            return [scores.f1[0] for scores in await asyncio.gather(*calls)]

    assert_close(asyncio.run(each_pair()), recorded("bertscore/bert")[2], 2e-6)


def test_a_cancelled_call_is_not_tried_again():
    tries = []

    async def give_up(url):
        call = asyncio.ensure_future(AsyncClient(url).score(["a"], ["b"]))
        await asyncio.to_thread(until, lambda: tries)
        call.cancel()

    with mock_endpoint(lambda *_: tries.append(1) or (429, {}, {"Retry-After": "1"})) as url:
        asyncio.run(give_up(url))
        time.sleep(2.5)
    assert len(tries) == 1


def test_the_async_client_splits_a_call_and_names_a_long_text(url, monkeypatch):
    monkeypatch.setattr(module, "_REQUEST_BYTES", 100)
    client = AsyncClient(url)
    scores = asyncio.run(client.score(CANDIDATES, REFERENCES))
    assert_close(values(scores), recorded("bertscore/bert"), 2e-6)
    with refused(r"candidates\[9\] has 202 tokens"):
        asyncio.run(client.score([*["it"] * 9, "cat " * 200], ["a"] * 10, overflow="error"))


def test_concurrency_is_bounded_on_one_thread(url):
    reply = ask(url, "/v1/score", {"candidates": ["a"], "references": ["b"]})[1]
    running, counts = [], []

    def slowly(*_):
        running.append(1)
        counts.append(len(running))
        time.sleep(0.1)
        running.pop()
        return 200, reply, {}

    async def many(client):
        await asyncio.gather(*(client.score(["a"], ["b"]) for _ in range(9)))
        return [each.name for each in threading.enumerate() if "ThreadPoolExecutor" in each.name]

    with mock_endpoint(slowly) as mock:
        client = AsyncClient(mock, concurrency=3)
        assert asyncio.run(many(client)) == asyncio.run(many(client)) == []
    assert (len(counts), max(counts)) == (18, 3)


def test_the_server_drops_a_cancelled_call(url, monkeypatch):
    brake = Brake(monkeypatch)

    async def queue_is(size):
        line = f"embedscore_queue {size}.0"
        await asyncio.to_thread(until, lambda: line in ask(url, "/metrics")[1])

    async def give_up(client):
        first = asyncio.ensure_future(client.score(["wait"], ["a"]))
        await asyncio.to_thread(until, lambda: brake.calls)
        second = asyncio.ensure_future(client.score(["dropped"], ["a"]))
        await queue_is(2)
        second.cancel()
        await queue_is(1)
        brake.release.set()
        await first
        await client.score(["last"], ["a"])

    asyncio.run(give_up(AsyncClient(url)))
    assert brake.calls == [["wait"], ["last"]]
