import json
import re
import shlex
from pathlib import Path

import pytest

from embedscore import BERTScorer
from embedscore.files.reading.inputs import Input
from embedscore.text.rows import CANDIDATE, QUESTION, REFERENCE, SOURCE
from tests.support.helpers import assert_close, sentences, write_rows
from tests.support.tables import batch_line, completion

CANDIDATES = sentences(4, seed=1)
REFERENCES = sentences(4, seed=2)
PAIRS = list(enumerate(zip(CANDIDATES, REFERENCES, strict=True)))


@pytest.fixture(scope="module")
def expected(bert):
    return BERTScorer(bert, layer=2).score(CANDIDATES, REFERENCES).f1


def f1(run):
    return [row["f1"] for row in run.rows]


def chat(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)]


def sample(text, target, **more):
    doc = {"question": "Why?"}
    return {"doc_id": 0, "doc": doc, "target": target, "filtered_resps": [text], **more}


SHAPES = {
    "messages": lambda c, r: {"messages": chat("Hi", "Hello", "Why?", c), "reference": r},
    "parts": lambda c, r: {"completion": chat("Why?", [{"type": "text", "text": c}]), "ref": r},
    "sharegpt": lambda c, r: {"conversations": [{"from": "gpt", "value": c}], "gold": r},
    "harness": lambda c, r: sample(c, r, resps=[[c]]),
    "harness with a list": lambda c, r: sample(c, str([r, r])),
    "squad": lambda c, r: {"prediction_text": c, "answers": {"text": [r], "answer_start": [3]}},
    "squad's list": lambda c, r: {"prediction": c, "answers": [{"text": r, "answer_start": 3}]},
    "ragas": lambda c, r: {
        "user_input": "Why?",
        "response": c,
        "retrieved_contexts": ["x"],
        "reference": r,
    },
    "a completion": lambda c, r: {"response": completion(c), "reference": r},
    "a batch": lambda c, r: batch_line("a", completion(c)) | {"reference": r},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_need_no_flags(cli, expected, shape):
    write_rows("p.jsonl", [SHAPES[shape](*pair) for _, pair in PAIRS])
    assert_close(f1(cli("score p.jsonl --format jsonl")), expected)


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("shape", ["messages", "harness", "ragas"])
def test_shapes_give_their_question(shape):
    write_rows("p.jsonl", [SHAPES[shape]("a", "b")])
    [record] = Input("p.jsonl").records([CANDIDATE, REFERENCE], [QUESTION, SOURCE])
    assert record.row.question == "Why?"
    assert list(record.row.sources) == ["x"] * (shape == "ragas")


@pytest.mark.usefixtures("in_empty_folder")
def test_contexts_as_pandas_saves_them():
    Path("p.csv").write_text("response,retrieved_contexts\na,\"['b', 'c']\"\na,[]\na,[1] says so\n")
    found = [record.row.sources for record in Input("p.csv").records([CANDIDATE, SOURCE])]
    assert found == [["b", "c"], [""], ["[1] says so"]]


@pytest.mark.parametrize(
    "shape",
    [
        lambda c, r: {"uuid": "f" * 99, "reply": c, "reference": r},
        lambda c, r: {"x" * 50: {"y" * 50 + "_text": c}, "reference": r},
        lambda c, r: {"result": {"texts": [c, "another"]}, "reference": r},
        lambda c, r: {"output": {"model": "m" * 99, "text": c}, "reference": r},
        lambda c, r: {"result": {"items": [{"content": c}]}, "item": {"gold": r}},
        lambda c, r: {"prediction": c, "messages": chat("Why?", r)},
        lambda c, r: {"prediction": c, "references": [{"id": 1, "text": r}]},
        lambda c, r: {"prediction": [c, "another"], "reference": r},
    ],
)
def test_a_refusal_suggests_flags_that_work(cli, expected, shape):
    write_rows("p.jsonl", [shape(*pair) for _, pair in PAIRS])
    line = "score p.jsonl --format jsonl"
    for _ in "ab":
        if (run := cli(line)).code:
            line += " " + re.search(r"(--\w+-field \S+)$", run.err.strip())[1]
    assert "-field" in line
    assert_close(f1(cli(line)), expected)


@pytest.mark.parametrize("path", ["a.1.b.c", "a.-1.b.c", "a[1].b.c"])
def test_paths(cli, expected, path):
    rows = [{"a": [0, {"b.c": c}], "ref": r, "meta": {"even": i % 2 == 0}} for i, (c, r) in PAIRS]
    Path("p.json").write_text(json.dumps({"data": rows}))
    found = cli(f"score p.json --candidate-field {shlex.quote(path)} --by meta.even --format json")
    means = {group["value"]: group["mean"]["f1"] for group in found.json["groups"]}
    assert_close([means[True], means[False]], [expected[::2].mean(), expected[1::2].mean()])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"messages": chat("Hi", "Hello", "Why?"), "ref": "a"}, "does not end with an answer"),
        (sample("", "1") | {"filtered_resps": [["-1.5", "False"]] * 2}, "generate_until"),
        (batch_line("a", {"error": {"message": "Too long"}}, 400) | {"ref": "a"}, "(Too long)"),
        (batch_line("a", completion("a")), "-c CANDIDATES -r REFERENCES"),
    ],
)
def test_rows_with_no_answer_are_refused(cli, row, message):
    write_rows("p.jsonl", [row])
    assert cli("score p.jsonl").refuses(message)


@pytest.mark.usefixtures("in_empty_folder")
def test_a_harness_target_in_json_is_one_text():
    write_rows("p.jsonl", [sample("a", '["b", "c"]')])
    [record] = Input("p.jsonl").records()
    assert record.row.references == ['["b", "c"]']


def test_a_harness_document_counts_once_under_several_filters(cli):
    rows = [sample(text, "the cat", filter=text) for text in ("the cat", "a dog")]
    write_rows("p.jsonl", rows)
    run = cli("score p.jsonl --format json")
    assert (run.json["count"], run.json["mean"]["f1"]) == (1, pytest.approx(1))
    assert "only 'the cat' is scored" in run.err
    assert len(cli("score p.jsonl --by filter --format json").json["groups"]) == 2
