"""A metric that is defined in one file works everywhere, with no other edit."""

import json
import pickle
import re
import runpy
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from embedscore import rewards
from embedscore.analysis import select
from embedscore.cli.main import main
from embedscore.client import Client
from embedscore.metrics.base.metric import METRICS, Metric, register
from embedscore.metrics.base.results import Field, Scores
from embedscore.metrics.base.scorer import Scorer
from embedscore.metrics.base.signatures import make_signature
from embedscore.rewards import Reward
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from embedscore.text.rows import CANDIDATE, QUESTION, SOURCE, read_columns
from tests.support.helpers import ROOT, Run, finish, refused, start, words_of, write_rows
from tests.support.server import ask, serving

TOY = ROOT / "tests/support/toy_metric.py"
CANDIDATES = ["a red fox", "a big old dog", ""]
REFERENCES = ["the red fox", ["a cat", "big dog ran"], "it"]
SHARES = [200 / 3, 50, 0]


@pytest.fixture
def toy():
    yield runpy.run_path(str(TOY))["METRIC"]
    METRICS.remove("overlap")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sides = zip(CANDIDATES, REFERENCES, SHARES, strict=True)
    write_rows("new.jsonl", [{"candidate": c, "reference": r, "human": h} for c, r, h in sides])
    return lambda line: Run(main(words_of(line)), *capsys.readouterr())


def test_in_python(toy):
    assert toy.scorer().score(CANDIDATES, REFERENCES).share.tolist() == SHARES
    assert select(toy.scorer(), ["x y", "a b", "a b c", ""]).index == 1


def test_score(toy, run):
    assert run("score new.jsonl --metric overlap --shortest 2 -o out.csv").code == 0
    header, first, *_ = Path("out.csv").read_text().splitlines()
    assert header == "line,share,words,truncated,empty,signature,human"
    assert first.startswith("1,100.0,2.0,false,false,metric:overlap|shortest:2|")
    gated = run("score new.jsonl --metric overlap --fail-under 40 --format json")
    assert (gated.code, gated.json["mean"]["share"]) == (1, pytest.approx(np.mean(SHARES)))
    assert run("score new.jsonl --shortest 2").refuses("only to --metric overlap")
    assert run("score new.jsonl --metric overlap --dtype int8").refuses("--dtype applies only")


def test_compare_and_correlate(toy, run):
    write_rows("old.jsonl", [{"candidate": "x", "reference": texts} for texts in REFERENCES])
    line = "compare old.jsonl new.jsonl --metric overlap"
    means = {each["name"]: each["mean"] for each in run(f"{line} --format json").json["systems"]}
    assert means == pytest.approx({"new": np.mean(SHARES), "old": 0})
    assert "share 66.6667" in run(f"{line} --baseline new --format html").out
    found = run("correlate new.jsonl --human human --metric overlap --shortest 1-2 --format json")
    pearsons = {each["name"]: each["segment"]["pearson"] for each in found.json["metrics"]}
    assert pearsons["overlap shortest=1"] == pytest.approx(1)
    assert pearsons["overlap shortest=2"] < 0.999


def test_a_reward_keeps_the_metrics_range(toy):
    columns = {"completions": CANDIDATES, "reference": REFERENCES}
    reward = pickle.loads(pickle.dumps(Reward("overlap")))
    assert reward(**columns) == SHARES
    assert Reward("overlap", score="words", floor=-1)(**columns) == [2, 2, -1]
    assert rewards.compute_score("d", "a red fox", "red fox", metric="overlap", shortest=2) == 100
    with refused("below 100"):
        Reward("overlap", floor=100)


def test_the_server_from_a_file_in_the_package(toy, tmp_path):
    """The file is dropped into a copy of the package, where nothing imports it."""
    package = shutil.copytree(ROOT / "embedscore", tmp_path / "embedscore")
    shutil.copy(TOY, package / "metrics/overlap.py")
    with ExitStack() as stack:
        server = start("-m", "embedscore", "serve", "--metric=overlap", "--port=0", cwd=tmp_path)
        stack.callback(finish, server)
        stack.callback(server.terminate)
        url = re.search(r"http://\S+", server.stderr.readline())[0]
        assert Client(url).score(CANDIDATES, REFERENCES).share.tolist() == SHARES
        assert Reward("overlap", url=url)(completions=CANDIDATES, reference=REFERENCES) == SHARES
        sample = {"query": ["Say: a b"], "prompts": ["Say:"], "labels": ["b"]}
        assert ask(url, "/get_reward", sample)[1]["rewards"] == [50]
        assert ask(url, "/info")[1]["metric"] == "overlap"
        assert '"share"' in json.dumps(ask(url, "/openapi.json")[1])


class Quoted(Scores):
    def __init__(self, **arrays):
        vars(self).update(arrays)


class QuoteScorer(Scorer):
    """How many passages hold the candidate, which must not just repeat the question."""

    signature = make_signature("quoted")

    def __init__(self):
        pass

    def score(self, candidates, sources, questions):
        rows = read_columns({CANDIDATE: candidates, SOURCE: sources, QUESTION: questions})
        found = [sum(r.candidate in text for text in r.sources) for r in rows]
        quoted = np.where([row.candidate == row.question for row in rows], 0.0, found)
        flags = np.zeros(len(rows), bool)
        return Quoted(quoted=quoted, truncated=flags, empty=flags, signature=self.signature)


@pytest.fixture
def quoted():
    yield register(
        Metric(
            name="quoted",
            title="Quoted",
            scorer=QuoteScorer,
            result=Quoted,
            fields=(Field("quoted", 0, 9),),
            main="quoted",
            reads=(CANDIDATE, SOURCE),
            may_read=(QUESTION,),
        )
    )
    METRICS.remove("quoted")


def test_a_metric_that_reads_other_columns(quoted, run):
    passages, questions = ["a cat", "the cat", "dog"], ["what?", "cat"]
    write_rows("p.jsonl", [{"output": "cat", "contexts": passages, "q": q} for q in questions])
    line = "score p.jsonl --metric quoted --format jsonl"
    assert [row["quoted"] for row in run(line).rows] == [2, 2]
    assert [row["quoted"] for row in run(f"{line} --question-field q").rows] == [2, 0]
    assert run("score new.jsonl --metric quoted").refuses("no field 'source'")

    columns = {"completions": ["cat"] * 2, "source": [passages] * 2, "question": questions}
    reward = Reward("quoted", reference_column="source")
    assert reward(**columns) == [2, 0]
    assert reward.compute_score("d", "cat", passages, {"question": "cat"}) == 0
    with serving(build_app(QuoteScorer(), Options(Rules("quoted", None, 0, False, True)))) as url:
        assert Reward("quoted", reference_column="source", url=url)(**columns) == [2, 0]
        body = {"candidates": ["cat"], "sources": [passages]}
        assert ask(url, "/v1/score", body)[1]["quoted"] == [2]
        assert ask(url, "/v1/score", {"candidates": ["cat"]})[0] == 422
