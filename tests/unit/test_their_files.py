"""Other tools' files, nested fields, joins and missing texts."""

import json
import re
import shlex
from pathlib import Path

import pytest

from embedscore import BERTScorer
from embedscore.files.reading.inputs import Input
from embedscore.text.rows import CANDIDATE, QUESTION, REFERENCE, SOURCE
from tests.support.helpers import assert_close, sentences, write_rows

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


def completion(text):
    return {"choices": [{"index": 0, "message": {"role": "assistant", "content": text}}]}


def batch_line(key, body, status=200):
    response = {"status_code": status, "request_id": "r", "body": body}
    return {"id": f"batch_req_{key}x", "custom_id": key, "response": response, "error": None}


def sample(text, target, **more):
    doc = {"question": "Why?"}
    return {"doc_id": 0, "doc": doc, "target": target, "filtered_resps": [text], **more}


SHAPES = {
    "messages": lambda c, r: {"messages": chat("Hi", "Hello", "Why?", c), "reference": r},
    "parts": lambda c, r: {"completion": chat("Why?", [{"type": "text", "text": c}]), "ref": r},
    "sharegpt": lambda c, r: {"conversations": [{"from": "gpt", "value": c}], "gold": r},
    "harness": lambda c, r: sample(c, r, resps=[["raw"]]),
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
        lambda c, r: {"question": "Why?", "answer": c, "contexts": ["x"], "ground_truth": r},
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
    with pytest.warns(UserWarning, match="looks like a list"):
        [record] = Input("p.jsonl").records()
    assert record.row.references == ['["b", "c"]']


def test_a_harness_file_with_two_filters_warns(cli):
    write_rows("p.jsonl", [sample("a", "b", filter=name) for name in ("strict", "flexible")])
    assert "--by filter" in cli("score p.jsonl").err


@pytest.fixture
def sides(cli):
    write_rows("c.jsonl", [{"id": i, "prediction": c} for i, (c, _) in PAIRS])
    write_rows("r.jsonl", [{"id": str(i), "reference": r, "topic": i} for i, (_, r) in PAIRS[::-1]])


@pytest.mark.usefixtures("sides")
@pytest.mark.parametrize(
    "flags",
    [
        "-c c.jsonl -r r.jsonl",
        "-c c.jsonl -r r.jsonl --join-on id",
        "-c c.jsonl -r r.jsonl r.jsonl",
        "-c batch.jsonl -r r.jsonl",
        "-c batch.jsonl -r r.jsonl --join-on custom_id=id",
        "-c by_id.json -r r.jsonl",
        "-c c.csv -r r.jsonl --candidate-field text --join-on key=id",
    ],
)
def test_joins(cli, expected, flags):
    write_rows("batch.jsonl", [batch_line(str(i), completion(c)) for i, (c, _) in PAIRS])
    Path("by_id.json").write_text(json.dumps(dict(enumerate(CANDIDATES))))
    Path("c.csv").write_text("key,text\n" + "".join(f"{i},{c}\n" for i, (c, _) in PAIRS))
    run = cli(f"score {flags} --format jsonl")
    assert_close(f1(run), expected)
    assert [row["topic"] for row in run.rows] == [0, 1, 2, 3]


@pytest.mark.usefixtures("sides")
def test_missing_and_doubled_ids_are_named(cli, expected):
    rows = [{"id": i, "prediction": c} for i, (c, _) in PAIRS]
    write_rows("c.jsonl", [*rows[1:], {"id": "new", "prediction": "a"}])
    line = "score -c c.jsonl -r r.jsonl --format json"
    assert cli(line).refuses("r.jsonl lacks the id 'new', and c.jsonl lacks the id '0'")
    found = cli(f"{line} --skip-missing").json
    assert (found["count"], found["skipped"]) == (3, 2)
    assert_close(found["mean"]["f1"], expected[1:].mean())
    write_rows("c.jsonl", [*rows, *rows[2:]])
    assert cli(f"{line} --skip-missing").refuses("c.jsonl has the ids '2', '3' more than once")
    write_rows("r.jsonl", [{"id": 1, "reference": "a"}] * 2)
    assert cli(line).refuses("r.jsonl has the id '1' more than once")


@pytest.mark.usefixtures("sides")
def test_records_are_never_scored_as_lines(cli, expected):
    Path("c.jsonl").rename("c.txt")
    Path("r.jsonl").rename("r.txt")
    assert cli("score -c c.txt -r r.txt").refuses("hold JSON records")
    assert_close(f1(cli("score -c c.txt -r r.txt --join-on id --format jsonl")), expected)
    write_rows("c.jsonl", [{"qid": 1, "words": "a"}])
    write_rows("r.jsonl", [{"uid": 1, "reference": "a"}])
    assert cli("score -c c.jsonl -r r.jsonl").refuses("no field 'candidate'")
    assert cli("score -c c.jsonl -r r.jsonl --candidate-field words").refuses("--join-on qid=uid")


@pytest.mark.usefixtures("sides")
def test_a_side_as_a_spreadsheet_saves_it(cli, expected):
    rows = "".join(f"{i}.0;{c if i else ''}\n" for i, (c, _) in PAIRS)
    Path("c.csv").write_text(f"Run of Monday\n\nID;Prediction\n{rows}")
    assert_close(f1(cli("score -c c.csv -r r.jsonl --format jsonl")), [0, *expected[1:]])


def test_without_ids_rows_go_by_position(cli, expected):
    write_rows("c.jsonl", [{"prediction": text} for text in CANDIDATES])
    for name, texts in (("r.txt", REFERENCES), ("c.csv", CANDIDATES), ("few.txt", REFERENCES[1:])):
        Path(name).write_text("\n".join(texts))
    for file, warning in (("c.jsonl", "by position"), ("c.csv", "Each whole line")):
        run = cli(f"score -c {file} -r r.txt --format jsonl")
        assert_close(f1(run), expected)
        assert warning in run.err
    write_rows("texts.jsonl", CANDIDATES)
    Path("lists.json").write_text(json.dumps([[text, text] for text in REFERENCES]))
    assert_close(f1(cli("score -c texts.jsonl -r lists.json --format jsonl")), expected)
    assert cli("score -c c.jsonl -r few.txt").refuses("c.jsonl has 4 and few.txt has 3")


def test_missing_texts_are_refused_or_skipped_and_counted(cli, expected):
    rows = [{"candidate": c, "reference": r} for _, (c, r) in PAIRS]
    gaps = [
        {"reference": "a"},
        {"candidate": None, "reference": "a"},
        {"candidate": "a", "reference": []},
    ]
    write_rows("p.jsonl", [*rows, *gaps])
    assert cli("score p.jsonl").refuses("--skip-missing")
    write_rows("p.jsonl", [*gaps, *rows, {"candidate": "", "reference": "a"}])
    run = cli("score p.jsonl --skip-missing --format jsonl")
    assert_close(f1(run), [*expected, 0])
    assert "Skipped 3 rows" in run.err
    assert cli("score p.jsonl --skip-missing --candidate-field typo").refuses("no field 'typo'")
    Path("p.csv").write_text("candidate,reference\na,\na,b\n")
    assert cli("score p.csv --skip-missing --format json").json["skipped"] == 1
