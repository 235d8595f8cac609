import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from embedscore.engine.progress import watching
from embedscore.metrics.entailment import evidence
from embedscore.rewards import Reward
from tests.support.helpers import assert_close, refused, sentences, write_rows
from tests.support.inference import CANDIDATES, CLAIMS, REFERENCES, SOURCES
from tests.support.saved import command


def unmarked(page):
    return page.replace("<mark>", "").replace("</mark>", "")


def test_claims(faithfulness):
    scores = faithfulness.score([*CLAIMS, "It ran."], [*SOURCES, ""])
    assert [(c.text, c.start, c.end) for c in scores.claims[0]] == [
        ("The cat sat.", 2, 14),
        ("It is Paris!", 15, 27),
    ]
    assert_close(scores.faithfulness[0], np.mean([claim.support for claim in scores.claims[0]]))
    assert "The cat sat." in scores.claims[0][0].evidence
    assert scores.empty.tolist() == [False, False, True, True]
    assert scores.faithfulness[2:].tolist() == [0, 0]


@pytest.mark.parametrize("place", [0, 333, 700])
def test_a_sentence_is_found_anywhere_at_a_fixed_cost(faithfulness, passes, place):
    source = [f"{text.capitalize()}." for text in sentences(700)]
    source.insert(place, "Zebras quiz Bob.")
    [[claim]] = faithfulness.score(["Zebras quiz Bob."], [" ".join(source)]).claims
    assert (claim.evidence, claim.support, sum(passes)) == ("Zebras quiz Bob.", 1, 0)
    [[claim]] = faithfulness.score(["Zebras quiz Bob too."], [" ".join(source)]).claims
    assert "Zebras quiz Bob." in claim.evidence and sum(passes) <= 2


def test_rows_past_the_limits_are_refused_before_any_inference(faithfulness, passes, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_COMPARISONS", 5)
    with refused(r"candidates\[1\] has 2 sentences to check against 3"):
        faithfulness.score(["It ran.", CLAIMS[0]], ["It.", SOURCES[1]])
    with refused(r"sources\[0\] goes past the limit"):
        faithfulness.score(["It."], ["a" * 1_000_001])
    assert passes == []


def test_progress_adds_up_to_the_rows(correctness, faithfulness):
    for scorer, sides in (
        (correctness, (CANDIDATES, REFERENCES)),
        (faithfulness, (CLAIMS, SOURCES)),
    ):
        reported = []
        with watching(reported.append):
            scorer.score(*sides)
        assert sum(reported) == pytest.approx(len(sides[0]))


def test_faithfulness_in_the_commands(nli_model, faithfulness, cli):
    sides = zip([*CLAIMS, "<b>It</b> ran\x1b[2J."], [*SOURCES, "<i>It</i> ran."], strict=True)
    write_rows("a.jsonl", [{"response": c, "contexts": s, "human": len(c)} for c, s in sides])
    expected = faithfulness.score(CLAIMS, SOURCES)
    flags = f"--metric faithfulness --model {nli_model}"
    assert cli(f"score a.jsonl {flags} -o out.jsonl").code == 0
    first = json.loads(Path("out.jsonl").read_text().splitlines()[0])
    assert first["claims"] == [pytest.approx(asdict(claim)) for claim in expected.claims[0]]
    assert '""start"": 2' in cli(f"score a.jsonl {flags} --format csv").out
    assert cli(f"correlate a.jsonl --human human {flags} --format json").json["count"] == 4
    write_rows("b.jsonl", [{"response": "", "contexts": "It."}] * 4)
    assert "The cat sat." in unmarked(cli(f"compare a.jsonl b.jsonl {flags} --format html").out)
    shown = cli(f"explain a.jsonl {flags}").out
    assert f"{expected.claims[0][1].support:.2f}" in shown and "\x1b" not in shown
    page = unmarked(cli(f"explain a.jsonl {flags} --format html").out)
    assert "&lt;b&gt;It" in page and "&lt;i&gt;It" in page and "<b>It" not in page
    typed = cli(f"explain --candidate-text ' It ran.' --source-text It. {flags} --format json")
    assert typed.json["rows"][0]["claims"][0]["start"] == 1
    assert cli(f"explain a.jsonl {flags} -o map.png").refuses("has no heat map")


@pytest.mark.parametrize("form", ["jsonl", "csv", "xlsx", "parquet"])
def test_saved_claims_are_shown_with_no_model(nli_model, cli, capsys, passes, form):
    for name, text in (("old", "It ran."), ("new", "The cat sat.")):
        rows = [{"candidate": text, "source": source} for source in ("It.", "The dog.", "Paris.")]
        write_rows(f"{name}.jsonl", rows)
        cli(f"score {name}.jsonl --metric faithfulness --model {nli_model} -o s{name}.{form}")
    fresh = cli(f"explain new.jsonl --metric faithfulness --model {nli_model} --line 2").out
    passes.clear()
    assert command(f"explain snew.{form} --line 2", capsys).out == fresh
    pages = [
        command(f"compare sold.{form} snew.{form} --baseline {name} --format html", capsys).out
        for name in ("sold", "snew")
    ]
    assert any("<details>" in page and "The cat sat." in unmarked(page) for page in pages)
    assert not passes


def test_each_claim_has_a_verdict_and_a_passage(faithfulness):
    sources = ["The dog ran.", "", "The cat sat."]
    scores = faithfulness.score(["The cat sat [3]. The mat was 7."], [sources])
    copy, other = scores.claims[0]
    assert (copy.support, copy.verdict, copy.passage) == (1, "supported", 2)
    assert other.verdict in ("unsupported", "contradicted")
    assert (scores.weakest[0], scores.unsupported[0]) == (other.support, 1)
    assert scores.to_dict()["unsupported"] == [1] and "formula:4" in scores.signature


def test_an_answer_with_no_claim(faithfulness):
    scores = faithfulness.score(["The sources do not say.", "That's it!"], ["The cat sat."] * 2)
    assert scores.faithfulness.tolist() == scores.weakest.tolist() == [1, 0]
    assert (scores.empty.tolist(), scores.claims) == ([False, True], [[], []])


@pytest.mark.parametrize(
    "source",
    [
        "Myth:\nThe cat sat.",
        "The cat sat. That is false.",
        "None of these is true:\n- The dog ran.\n- The cat sat.",
        'He said "it ran. The cat sat. It was."',
        "The cat sat?",
    ],
)
def test_a_copy_is_not_trusted_where_its_context_could_change_it(faithfulness, passes, source):
    faithfulness.score(["The cat sat."], [source])
    assert sum(passes) > 0


def test_records_as_objects_and_as_text(nli_model, faithfulness, cli):
    record = {"name": "Paris", "has_cafe": True}
    forms = [record, [record], json.dumps(record), repr(record)]
    scores = faithfulness.score(["Paris has cafe."] * 4, forms)
    assert scores.faithfulness.tolist() == [1] * 4
    rows = [{"question": "It?", "candidate": "Paris has cafe.", "source": each} for each in forms]
    write_rows("a.jsonl", rows)
    out = cli(f"score a.jsonl --metric faithfulness --model {nli_model} --format jsonl").out
    saved = list(map(json.loads, out.splitlines()))
    assert [(row["weakest"], row["question"]) for row in saved] == [(1, "It?")] * 4
    reward = Reward("faithfulness", model=nli_model)
    assert reward(completions=["Paris has cafe."], source=[{"city": "Paris", "cafe": True}]) == [1]


def test_scores_that_0_5_0_saved_open(capsys, in_empty_folder):
    claim = {"text": "It ran.", "start": 0, "end": 7, "support": 0.25, "evidence": "It sat."}
    row = {"line": 1, "faithfulness": 0.25, "truncated": False, "empty": False, "claims": [claim]}
    write_rows("old.jsonl", [row | {"signature": "metric:faithfulness|version:0.5.0"}])
    [shown] = command("explain old.jsonl --format json", capsys).json["rows"]
    assert (shown["weakest"], shown["unsupported"]) == (0.25, 1)
    assert shown["claims"] == [claim | {"verdict": "unsupported", "passage": None}]
