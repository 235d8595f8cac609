"""Rows in the shapes that other tools write, with texts of our own."""

import json
import warnings
from pathlib import Path

import pytest

from embedscore.files.reading.inputs import Input
from embedscore.text.rows import CANDIDATE, QUESTION, REFERENCE
from tests.support.helpers import refused, write_rows

pytestmark = pytest.mark.usefixtures("in_empty_folder")
SOLUTION = "Two boxes of 6 are 2*6=<<2*6=12>>12 eggs.\n#### 12"


def read(file="p.jsonl", references=()):
    records = Input(file, references).records([CANDIDATE, REFERENCE], [QUESTION])
    return [(r.row.candidate, list(r.row.references), r.row.question) for r in records]


def sample(whole, extract, target, doc=None, name="strict-match"):
    texts = {"target": target, "resps": [[whole]], "filtered_resps": [extract]}
    return {"doc_id": 0, "doc": doc or {"question": "How many?"}, **texts, "filter": name}


def test_the_harness_with_whole_solutions_as_targets():
    filters = {"strict-match": "[invalid]", "flexible-extract": "12"}
    write_rows("p.jsonl", [sample("So 12.", v, SOLUTION, name=k) for k, v in filters.items()])
    with pytest.warns(match="whole solutions as targets"):
        assert read() == [("So 12.", [SOLUTION], "How many?")]


def test_the_harness_with_short_targets():
    write_rows("p.jsonl", [sample("So 12.", "12", "12"), sample("Hm.", "[invalid]", "12")])
    with pytest.warns(match="a filter's extract"):
        assert [row[0] for row in read()] == ["12", ""]


@pytest.mark.parametrize(
    ("doc", "references"),
    [
        ({"correct_answers": ["No", "Never"]}, ["No", "Never"]),
        ({"passage": "p", "answers": [["Ann", "Bo"], ["2"]]}, ["Ann, Bo", "2"]),
        ({"canonical_solution": "return 1"}, ["return 1"]),
        ({"code": "x = 1", "test_list": []}, ["x = 1"]),
    ],
)
def test_the_harness_with_dummy_targets(doc, references):
    write_rows("p.jsonl", [sample("a", "a", " ", doc)])
    assert read()[0][1] == references


@pytest.mark.parametrize(
    ("doc", "cause"), [({"instruction_id_list": []}, "IFEval"), ({"a": 1}, "--reference-field")]
)
def test_the_harness_with_no_reference(doc, cause):
    write_rows("p.jsonl", [sample("a", "a", " ", doc)])
    with refused(cause):
        read()


def test_squads_own_file_and_its_predictions():
    answers = [{"text": "1901", "answer_start": 3}, {"text": "In 1901", "answer_start": 0}]
    paragraph = {
        "context": "In 1901.",
        "qas": [{"id": "q1", "question": "When?", "answers": answers}],
    }
    document = {"version": "1.1", "data": [{"title": "T", "paragraphs": [paragraph]}]}
    Path("dev.json").write_text(json.dumps(document))
    Path("predictions.json").write_text(json.dumps({"q1": "1902"}))
    assert read("predictions.json", ["dev.json"]) == [("1902", ["1901", "In 1901"], "When?")]


@pytest.mark.parametrize("truth", [{"ground_truth": "b"}, {"ground_truths": ["b"]}])
def test_ragas_before_0_2(truth):
    write_rows("p.jsonl", [{"question": "Why?", "answer": "a", "contexts": ["x"], **truth}])
    assert read() == [("a", ["b"], "Why?")]


def test_promptfoo():
    def result(variables, **more):
        provider = {"provider": {"id": "echo"}, "promptIdx": 0, "testIdx": 0, "id": "f00"}
        texts = {"prompt": {"raw": "Say why."}, "response": {"output": "a"}, "vars": variables}
        return {**provider, **texts, "success": True, **more}

    checks = {"assert": [{"type": "is-json"}, {"type": "similar", "value": "c"}]}
    results = [result({"question": "Why?", "expected": "b"}), result({}, testCase=checks)]
    Path("p.json").write_text(json.dumps({"evalId": "e", "results": {"results": results}}))
    assert read("p.json") == [("a", ["b"], "Why?"), ("a", ["c"], "Say why.")]


def test_anthropics_batch():
    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "a"}]
    good = {"type": "succeeded", "message": {"role": "assistant", "content": blocks}}
    bad = {"type": "errored", "error": {"type": "error", "error": {"message": "Too long"}}}
    write_rows("r.jsonl", [{"id": "x", "reference": "b"}])
    write_rows("p.jsonl", [{"custom_id": "x", "result": good}])
    assert read(references=["r.jsonl"]) == [("a", ["b"], "")]
    write_rows("p.jsonl", [{"custom_id": "x", "result": bad}])
    with refused("Too long"):
        read(references=["r.jsonl"])


def test_an_openai_batch_whose_request_expired():
    error = {"code": "batch_expired", "message": "Expired"}
    write_rows("r.jsonl", [{"id": "x", "reference": "b"}])
    write_rows("p.jsonl", [{"id": "b1", "custom_id": "x", "response": None, "error": error}])
    with refused("Expired"):
        read(references=["r.jsonl"])


def test_mt_bench():
    def answer(number, *turns):
        choices = [{"index": 0, "turns": turns}]
        return {"question_id": number, "answer_id": "z", "model_id": "m", "choices": choices}

    write_rows("p.jsonl", [answer(81, "a", "later")])
    write_rows("gpt.jsonl", [answer(81, "b", "later")])
    write_rows("q.jsonl", [{"question_id": 81, "turns": ["Why?", "?"], "reference": ["c", "d"]}])
    with pytest.warns(match="several turns"):
        assert read(references=["gpt.jsonl"]) == [("a", ["b"], "")]
        assert read(references=["q.jsonl"]) == [("a", ["c"], "Why?")]


@pytest.mark.parametrize("truth", ["12", 12, {"target": ["12"]}])
def test_verls_dumps(truth):
    prompt = "system\nBe brief.\nuser\nHow many?\nassistant\n"
    write_rows("p.jsonl", [{"input": prompt, "output": "a", "gts": truth, "score": 0, "step": 1}])
    assert read() == [("a", ["12"], "How many?")]


@pytest.mark.parametrize("mark", ["answers", "messages", "vars", "gts", "custom_id", "doc_id"])
@pytest.mark.parametrize("value", [None, "x", [], {}, [None]])
def test_a_users_own_column_with_a_tools_name(mark, value):
    write_rows("p.jsonl", [{"candidate": "a", "reference": "b", mark: value}])
    with warnings.catch_warnings(action="error"):
        assert read() == [("a", ["b"], "")]
