import json
import re

import pytest

from embedscore import BERTScorer, SemScorer
from embedscore.client import Client
from embedscore.rewards import Reward
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from tests.support.helpers import AS_REFERENCES, assert_close, on_cases, recorded, refused
from tests.support.server import ask, serving, until

LOG = []


@pytest.fixture(scope="module")
def url(bert):
    options = Options(Rules("bertscore", None, -1.0, False, True), log=LOG.append)
    with serving(
        build_app(
            BERTScorer(bert, layer=2, **AS_REFERENCES), options, [SemScorer(bert, **AS_REFERENCES)]
        )
    ) as url:
        yield url


def test_several_metrics(url):
    similarity = recorded("semscore/no-modules")
    assert_close(on_cases(Client(url)), recorded("bertscore/bert"), 2e-6)
    assert_close(on_cases(Client(url, metric="semscore")), similarity, 2e-6)
    rewards = Reward("semscore", url=url)(completions=["Paris"], reference=["It is Paris"])
    assert_close(rewards, similarity[1], 2e-6)
    assert list(ask(url, "/info")[1]["metrics"]) == ["bertscore", "semscore"]
    with refused("runs bertscore, semscore, and not 'bleu'"):
        Client(url, metric="bleu").score(["a"], ["b"])


def test_the_log_holds_nothing_that_a_client_wrote(url):
    LOG.clear()
    ask(
        url,
        "/v1/score?metric=semscore&key=private",
        {"candidates": ["private"], "references": ["a"]},
    )
    ask(url, "/v1/score?metric=private", {"private": 1})
    ask(url, "/private")
    until(lambda: len(LOG) >= 3 and "404" in LOG[-1])
    assert "private" not in "".join(LOG)
    lines = [json.loads(line) for line in LOG[-3:]]
    assert [line["status"] for line in lines] == [200, 422, 404]
    assert (lines[0]["route"], lines[0]["metric"], lines[0]["pairs"]) == (
        "/v1/score",
        "semscore",
        1,
    )


def test_the_page_needs_no_other_host(url):
    status, page, _ = ask(url, "/docs")
    assert (status, re.search("https?:", page)) == (200, None)
    files = re.findall(r'(?:src|href)="(.*?\.(?:js|css))"', page)
    assert [ask(url, file)[0] for file in files] == [200, 200]


def test_the_pages_examples_work(url):
    body = ask(url, "/openapi.json")[1]["paths"]["/v1/score"]["post"]["requestBody"]
    examples = body["content"]["application/json"]["examples"]
    both = ask(url, "/v1/score", examples.pop("all of them")["value"])[1]
    assert list(examples) == list(both["metrics"]) == ["bertscore", "semscore"]
    for metric, example in examples.items():
        assert ask(url, f"/v1/score?metric={metric}", example["value"])[0] == 200
