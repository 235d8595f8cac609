"""generate, against a mock endpoint."""

import json
import os
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from embedscore.analysis import generate
from embedscore.remote import retries
from tests.support.helpers import finish, refused, start, write_rows
from tests.support.server import mock_endpoint, until

KEY = "secret-key-0123"


def completion(text, reason="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": reason}]}, {}


def prompt_of(body):
    return body["messages"][-1]["content"]


def rows():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


@pytest.fixture
def prompts(cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    write_rows(
        "p.jsonl", [{"prompt": f"cat {n}", "gold": f"cat {n}", "output": "old"} for n in range(6)]
    )
    return "generate p.jsonl -o out.jsonl --retries 0"


def test_generate_then_compare_and_ask_again_only_what_failed(cli, prompts):
    asked, is_broken = Counter(), True

    def reply(body, headers):
        asked[body["model"], prompt_of(body)] += 1
        assert (headers["Authorization"], body["max_tokens"]) == (f"Bearer {KEY}", 9)
        if is_broken and (body["model"], prompt_of(body)) == ("b", "cat 2"):
            return 500, {"error": {"message": f"bad key {KEY}"}}, {}
        return completion(prompt_of(body) if body["model"] == "a" else f"dog {KEY}")

    with mock_endpoint(reply) as url:
        line = f"{prompts} --endpoint {url}/v1 --model a --model b --max-tokens 9"
        line += " --api-key-env OPENAI_API_KEY"
        code, out, err = cli(line)
        assert (code, rows()[8]["candidate"], "HTTP 500" in rows()[8]["error"]) == (1, None, True)
        assert KEY not in out + err + Path("out.jsonl").read_text()
        assert cli("score out.jsonl").refuses("line 9 records a failed request")
        is_broken = False
        assert cli(line).code == cli(line).code == 0
        assert cli(line.replace("--model b", "")).refuses("holds 6 answers")
    assert asked - Counter(asked.keys()) == {("b", "cat 2"): 1}
    assert sorted(path.name for path in Path().iterdir()) == ["out.jsonl", "p.jsonl"]
    best = cli("compare out.jsonl --format json").json["systems"][0]
    assert (best["name"], round(best["mean"], 5)) == ("a", 1)


def test_a_killed_run_keeps_its_answers(cli, prompts):
    asked, go = [], threading.Event()

    def reply(body, _):
        asked.append(prompt_of(body))
        return completion("it") if len(asked) < 4 or go.is_set() else go.wait(30) and None

    with mock_endpoint(reply) as url:
        line = f"{prompts} --endpoint {url} --model a --concurrency 1"
        process = start("-m", "embedscore", *line.split())
        until(lambda: len(asked) == 4)
        process.kill()
        finish(process)
        go.set()
        assert not Path("out.jsonl").exists() and cli(line).code == 0
    assert asked == [f"cat {n}" for n in (0, 1, 2, 3, 3, 4, 5)]
    assert [row["id"] for row in rows()] == [1, 2, 3, 4, 5, 6]


def test_retry_after_is_honoured_and_passing_faults_are_retried():
    times, replies = (
        [],
        [(429, {}, {"Retry-After": "1"}), None, (200, b"<html>", {}), completion("")],
    )
    with mock_endpoint(lambda *_: times.append(time.monotonic()) or replies.pop(0)) as url:
        [found] = generate(["a"], endpoint=url, model="m")
    assert (found.text, found.error) == ("", None) and times[1] - times[0] >= 1


@pytest.mark.parametrize(
    "reply",
    [
        (400, {"error": "too long"}, {}),
        (429, {}, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}),
        (200, {"error": {"code": 400, "message": "too long"}}, {}),
        (429, {"error": {"code": "insufficient_quota"}}, {}),
        (307, {}, {"Location": "/elsewhere"}),
        (200, {"choices": []}, {}),
        completion(None),
        completion("", "length"),
        completion("half", "content_filter"),
    ],
)
def test_a_failure_is_no_blank_answer_and_is_not_repeated(reply):
    asked = []
    with mock_endpoint(lambda *given: asked.append(given) or reply) as url:
        [found] = generate(["a"], endpoint=url, model="m")
    assert (found.text, bool(found.error), len(asked)) == (None, True, 1)


@pytest.fixture
def waits(monkeypatch):
    """The waits between tries, which take no time."""
    waits, wait = [], retries._wait
    monkeypatch.setattr(retries, "_wait", lambda state: waits.append(wait(state)) or 0)
    return waits


def test_a_rate_limit_with_no_time_is_waited_out_for_a_minute(waits):
    with mock_endpoint(lambda *_: (429, {}, {})) as url:
        [found] = generate(["a"], endpoint=url, model="m")
    assert "(6 tries)" in found.error and 60 < sum(waits[:5]) < 80


@pytest.mark.parametrize(
    "first",
    [
        (200, {"error": {"code": 502, "message": "upstream"}}, {}),
        (200, {"error": "overloaded"}, {}),
        (200, {"choices": [{"message": {"content": "hal"}, "error": {"code": 429}}]}, {}),
        completion("hal", "error"),
    ],
)
def test_an_error_inside_a_200_is_retried(waits, first):
    replies = [first, completion("whole")]
    with mock_endpoint(lambda *_: replies.pop(0)) as url:
        assert generate(["a"], endpoint=url, model="m")[0].text == "whole"


@pytest.mark.parametrize(
    ("url", "flags", "is_sent"),
    [
        ("https://example.invalid", "", False),
        ("https://api.openai.com.example.invalid", "", False),
        ("http://api.openai.com", "", False),
        ("http://localhost:8000", "", False),
        ("https://gateway.invalid:8443", "", False),
        ("https://api.openai.com", "--no-api-key", False),
        ("https://example.invalid", "--api-key-env OPENAI_API_KEY", True),
        ("https://api.openai.com", "", True),
        ("https://gateway.invalid", "", True),
    ],
)
def test_the_key_goes_only_where_it_is_meant(cli, prompts, monkeypatch, url, flags, is_sent):
    keys = []  # and no request is sent
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.invalid/openai/v1")
    monkeypatch.setattr(
        "embedscore.cli.commands.generate.answer_file",
        lambda *given: keys.append(given[2].api_key) or {},
    )
    cli(f"{prompts} --endpoint {url}/v1 --model a {flags}")
    assert keys == [KEY if is_sent else None]


def test_another_endpoints_answers_are_neither_kept_nor_lost(cli, prompts):
    with mock_endpoint(lambda *_: completion("first")) as first:
        assert cli(f"{prompts} --endpoint {first} --model a").code == 0
        with mock_endpoint(lambda *_: completion("second")) as second:
            assert cli(f"{prompts} --endpoint {second} --model a").refuses("from another endpoint")
    assert {row["candidate"] for row in rows()} == {"first"}


@pytest.mark.skipif(os.name == "nt", reason="needs file modes")
def test_only_its_owner_reads_the_progress(cli, prompts):
    modes = set()

    def reply(*_):
        modes.add(Path("out.jsonl.progress").stat().st_mode & 0o777)
        return completion("it")

    with mock_endpoint(reply) as url:
        cli(f"{prompts} --endpoint {url} --model a")
    assert modes == {0o600}


def test_reasoning_models(cli, prompts):
    def reply(body, headers):
        assert (body["max_completion_tokens"], "max_tokens" in body) == (9, False)
        assert "Authorization" not in headers
        is_cut = prompt_of(body) == "cat 1"
        return completion(*(("<think>hm", "length") if is_cut else ("<think>hm</think>\n\nit",)))

    with mock_endpoint(reply) as url:
        line = f"{prompts} --endpoint {url} --model a --max-completion-tokens 9 --no-api-key"
        assert cli(f"{line} --no-strip-reasoning").code == 0
        assert cli(line).code == 0 and rows()[0]["candidate"].startswith("<think>")  # none is lost
        Path("out.jsonl").unlink()
        assert cli(line).code == 1
    assert [row["candidate"] for row in rows()] == ["it", None, *["it"] * 4]
    assert "only reasoning" in rows()[1]["error"]


def test_concurrency_is_bounded():
    together, inside, most = threading.Barrier(3, timeout=30), [], []

    def reply(body, _):
        inside.append(1)
        most.append(len(inside))
        together.wait()
        inside.pop()
        return completion(prompt_of(body))

    with mock_endpoint(reply) as url:
        found = generate(list("abcdefghi"), endpoint=url, model="m", concurrency=3)
    assert ("".join(answer.text for answer in found), max(most)) == ("abcdefghi", 3)


def test_a_model_that_only_fails_is_given_up():
    asked = []
    with mock_endpoint(lambda *given: asked.append(given) or (404, {}, {})) as url:
        found = generate(["a"] * 99, endpoint=url, model="m", concurrency=1)
    assert len(asked) == 8 and all("404" in answer.error for answer in found)


def test_refusals(cli, prompts):
    Path("out.jsonl").write_text("my notes")
    assert cli(f"{prompts} --endpoint http://127.0.0.1:9 --model a").refuses(
        "not as generate writes"
    )
    assert Path("out.jsonl").read_text() == "my notes"
    with refused("must be like http"):
        generate(["a"], endpoint="file:///x", model="m")
    with pytest.raises(SystemExit):
        cli(f"{prompts} --model a")  # there is no default endpoint


def test_one_prompt_of_chat_messages(cli, prompts):
    chat = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    write_rows("p.jsonl", [{"messages": chat, "reference": "c"}])
    with mock_endpoint(lambda body, _: completion(json.dumps(body["messages"]))) as url:
        assert cli(f"{prompts} --endpoint {url} --model a --system-prompt hi").code == 0
    assert json.loads(rows()[0]["candidate"]) == [{"role": "system", "content": "hi"}, *chat]
