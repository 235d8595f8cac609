import json
from pathlib import Path

import pytest

from embedscore import BERTScorer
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
    for name, texts in (("r.txt", REFERENCES), ("few.txt", REFERENCES[1:])):
        Path(name).write_text("\n".join(texts))
    run = cli("score -c c.jsonl -r r.txt --format jsonl")
    assert_close(f1(run), expected)
    assert "by position" in run.err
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


def test_rows_with_other_questions_are_not_joined_by_position(cli):
    write_rows("c.jsonl", [{"question": q, "candidate": "cat"} for q in ("Is it 1?", "Is it 2?")])
    write_rows("r.jsonl", [{"question": q, "reference": "cat"} for q in ("Is it 2?", "Is it 1?")])
    assert cli("score -c c.jsonl -r r.jsonl").refuses("The questions differ")
    assert cli("score -c c.jsonl -r r.jsonl --join-on question").code == 0


def test_a_csv_with_no_usual_name_is_not_scored_as_lines(cli):
    for name in ("c.csv", "r.csv"):
        Path(name).write_text("no,text\n1,the cat\n")
    assert cli("score -c c.csv -r r.csv").refuses("--candidate-field")
