import json
from pathlib import Path

import pytest

from embedscore import BERTScorer, ChrFScorer
from embedscore.analysis import compare_files
from tests.support.helpers import refused, sentences, write_rows

REFERENCES = sentences(12)
FILES = ["old.jsonl", "new.jsonl"]


@pytest.fixture(autouse=True)
def files(cli):
    for file, candidates in zip(FILES, (REFERENCES, sentences(12, seed=5)), strict=True):
        pairs = enumerate(zip(candidates, REFERENCES, strict=True))
        write_rows(file, ({"id": i, "hyp": c, "ref": r, "part": i % 2} for i, (c, r) in pairs))


def test_it_gives_the_commands_report(cli, bert):
    scorers = BERTScorer(bert, layer=2), ChrFScorer()
    report = compare_files(map(Path, FILES), scorers, by="part", seed=3)
    command = "compare old.jsonl new.jsonl --metric bertscore,chrf --by part --seed 3"
    assert report.table() == cli(command).out
    assert report.html() == cli(f"{command} --format html").out
    assert report.verdict == "new is worse than old by BERTScore and corpus chrF."
    assert report.comparisons["chrf"].systems[1].is_regression


def test_saved_scores_need_no_scorer(cli, bert):
    for file in FILES:
        cli(f"score {file} -o scored-{file}")
    saved = compare_files([f"scored-{file}" for file in FILES], baseline="scored-new")
    fresh = compare_files(FILES, BERTScorer(bert, layer=2), baseline="new")
    assert saved.verdict.replace("scored-", "") == fresh.verdict
    assert json.loads(saved.json())["baseline"] == "scored-new"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([FILES], "Give a scorer"),
        ([[]], "one or more files"),
        ([FILES, "chrf"], "scorers, not a str"),
        (["old.jsonl", ChrFScorer()], "only one system"),
        ([["old.jsonl", "none.jsonl"], ChrFScorer()], "Cannot read none.jsonl"),
    ],
)
def test_refusals(given, message):
    with refused(message):
        compare_files(*given)
