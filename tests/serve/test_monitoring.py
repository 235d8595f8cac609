"""Several metrics in one request, and what Prometheus then sees."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from embedscore import BLEUScorer, ChrFScorer
from embedscore.client import Client
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from tests.support.helpers import refused
from tests.support.server import ask, serving

BODY = {"candidates": ["the cat", ""], "references": ["the cat", "a dog"]}


@pytest.fixture
def url():
    options = Options(Rules("chrf", None, 0, False, True))
    with serving(build_app(ChrFScorer(), options, [BLEUScorer()])) as url:
        yield url


def series(url, name, **labels):
    samples = (
        s for f in text_string_to_metric_families(ask(url, "/metrics")[1]) for s in f.samples
    )
    return next(s.value for s in samples if (s.name, s.labels) == (f"embedscore_{name}", labels))


def test_a_request_names_its_metrics(url):
    alone = {name: ask(url, "/v1/score", BODY | {"metric": name})[1] for name in ("bleu", "chrf")}
    assert all(name in reply for name, reply in alone.items())
    assert ask(url, "/v1/score", BODY | {"metric": ["bleu", "chrf"]})[1] == {"metrics": alone}
    assert ask(url, "/v1/score?metric=bleu,chrf", BODY)[1] == {"metrics": alone}
    assert [ask(url, "/v1/score", BODY | {"metric": m})[0] for m in ("other", [], 7)] == [422] * 3


def test_a_call_of_the_client_names_its_metric(url):
    client = Client(url, metric="chrf")
    assert client.score(["a"], ["b"], metric="bleu").bleu == 0
    assert client.score(["a"], ["a"]).chrf == 100
    with refused("runs chrf, bleu"):
        client.score(["a"], ["b"], metric="semscore")


def test_series_by_metric(url):
    ask(url, "/v1/score", BODY)
    ask(url, "/v1/score", BODY | {"metric": ["bleu", "chrf"]})
    assert series(url, "metric_requests_total", metric="bleu", route="/v1/score", status="200") == 1
    names = "metric_pairs_total", "blank_rows_total", "truncated_rows_total", "score_sum"
    assert [series(url, name, metric="chrf") for name in names] == [4, 2, 0, 200]
    buckets = [series(url, "score_bucket", metric="chrf", le=le) for le in ("0.0", "95.0", "+Inf")]
    assert buckets == [2, 2, 4]


def test_the_page_explains_each_field_of_a_reply(url):
    schemas = ask(url, "/openapi.json")[1]["components"]["schemas"]
    fields = [field for schema in schemas.values() for field in schema["properties"].values()]
    assert len(fields) > 10 and all(field.get("description") for field in fields)
