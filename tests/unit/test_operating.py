"""A server with several metrics, its log and its page; the async client; a broken runtime."""

import asyncio
import json
import re
import time

import pytest

from embedscore import BERTScorer, SemScorer
from embedscore.backends.onnx_runtime import library
from embedscore.cli.main import main
from embedscore.cli.parser import parse
from embedscore.client import AsyncClient, Client
from embedscore.rewards import Reward
from embedscore.rewards.rules import Rules
from embedscore.serve.app import Options, build_app
from tests.support.cases import CANDIDATES, REFERENCES
from tests.support.helpers import assert_close, finish, on_cases, recorded, refused, start
from tests.support.server import ask, mock_endpoint, serving, until

LOG = []


@pytest.fixture(scope="module")
def url(bert):
    options = Options(Rules("bertscore", None, -1.0, False, True), log=LOG.append)
    with serving(build_app(BERTScorer(bert, layer=2), options, [SemScorer(bert)])) as url:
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


@pytest.mark.parametrize("path", ["/docs", "/redoc"])
def test_the_page_needs_no_other_host_and_its_examples_work(url, path):
    status, page, _ = ask(url, path)
    assert (status, re.search(r"https?:|src=|<link", page)) == (200, None)
    forms = re.findall(r'"POST" data-url="(.*?)".*?<textarea.*?>(.*?)<', page, re.DOTALL)
    assert len(forms) == 3
    for route, body in forms:
        assert ask(url, route, body.replace("&#34;", '"'))[0] == 200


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


def test_settings_from_the_environment(monkeypatch):
    variables = {"METRIC": "bertscore,semscore", "MAX_QUEUE": "3", "HOST": "::1", "FLOOR": "-2"}
    variables |= {
        "LOG_REQUESTS": "true",
        "RESCALE": "1",
        "IDF": "idf.json",
        "PORT": "tcp://10.0.0.1:80",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"EMBEDSCORE_{name}", value)
    found = parse(["serve", "--host=localhost"])
    assert (found.metric, found.max_queue, found.floor) == ("bertscore,semscore", 3, -2)
    assert (found.log_requests, found.rescale, found.idf) == (True, True, "idf.json")
    assert (found.host, found.port) == ("localhost", 8000)
    assert parse(["score"]).metric == "bertscore"
    monkeypatch.setenv("EMBEDSCORE_LOG_REQUESTS", "perhaps")
    with refused("EMBEDSCORE_LOG_REQUESTS is 'perhaps'"):
        parse(["serve"])


@pytest.mark.parametrize(
    "source", ["raise ImportError('undefined symbol')", "raise OSError(8)", ""]
)
@pytest.mark.parametrize("command", ["info", "export ./none -o out", "score p.csv --model ."])
def test_a_broken_runtime_gets_a_message_with_the_fix(tmp_path, source, command):
    (tmp_path / "onnxruntime.py").write_text(source)
    (tmp_path / "p.csv").write_text("hyp,ref\na,b\n")
    code, out, err = finish(start("-m", "embedscore", *command.split(), cwd=tmp_path))
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert "pip uninstall -y onnxruntime onnxruntime-gpu && pip install onnxruntime" in err


def test_two_runtimes_are_named(monkeypatch):
    assert library.clash() is None
    monkeypatch.setattr(library, "is_installed", {"onnxruntime", "onnxruntime-gpu"}.__contains__)
    assert "onnxruntime and onnxruntime-gpu are both installed" in library.clash()


@pytest.mark.parametrize(
    ("packages", "ours", "message"),
    [
        ({"torch": ("2.8.0", "nvidia-cudnn-cu12==9.1")}, "13.0", 'for CUDA 13. .*".\\[cuda12\\]"'),
        ({"torch": ("2.9.0+cu130", "numpy")}, "12.8", 'for CUDA 12. .*".\\[cuda\\]"'),
        (dict.fromkeys(["nvidia-cudnn-cu12", "nvidia-cudnn-cu13"], ("9", "")), "13.0", "overwrite"),
        ({"torch": ("2.8.0+cu128", "numpy")}, "12.8", None),
        ({"torch": ("2.8.0+cpu", "numpy")}, "13.0", None),
    ],
)
def test_info_names_a_clash_of_cuda_versions(
    packages, ours, message, tmp_path, monkeypatch, capsys
):
    for name, (version, needs) in packages.items():
        folder = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(
            f"Name: {name}\nVersion: {version}\nRequires-Dist: {needs}"
        )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(library.runtime(), "cuda_version", ours, raising=False)
    assert main(["info", "--format", "json"]) == 0
    clash = json.loads(capsys.readouterr().out).get("clash")
    assert re.search(message, clash) if message else clash is None
