import pytest

from embedscore import BERTScorer, ChrFScorer, SemScorer, score_table
from tests.support.helpers import assert_close, refused, sentences, write_rows

REFERENCES = sentences(12)
OLD = ["", *REFERENCES[1:]]
NEW = ["", REFERENCES[1], "the cat " * 99, *sentences(9, seed=5)]


def rows_of(candidates):
    return [
        {"id": i, "candidate": c, "reference": r, "size": [10, 9, None][i % 3], "rating": i % 5}
        for i, (c, r) in enumerate(zip(candidates, REFERENCES, strict=True))
    ]


@pytest.fixture(autouse=True)
def files(cli):
    write_rows("old.jsonl", rows_of(OLD))
    write_rows("new.jsonl", rows_of(NEW))


@pytest.fixture(scope="module")
def scorers(bert):
    return BERTScorer(bert, layer=2), SemScorer(bert)


def test_score_table(bert, scorers):
    rows = [{"out": {"text": row["candidate"]}, "gold": row["reference"]} for row in rows_of(NEW)]
    metrics = ["semscore", scorers[0], "chrf"]
    found = score_table(rows, metrics, model=bert, candidate_field="out.text")
    assert_close([r["bertscore_f1"] for r in found], scorers[0].score(NEW, REFERENCES).f1)
    assert_close([r["chrf_chrf"] for r in found], ChrFScorer().score(NEW, REFERENCES).chrf)
    assert (list(rows[0]), found[3]["gold"]) == (["out", "gold"], REFERENCES[3])
    with refused("candidate_field='out.text'"):
        score_table(rows, "chrf")
    with refused("setting 'dtyp'"):
        score_table(rows, "semscore", dtyp="int8")
    rows = [{"candidate": None, "reference": "a"}, {"candidate": "a", "reference": "a"}]
    with refused("row 0: candidate is None"):
        score_table(rows, "chrf")
    with pytest.warns(UserWarning, match="Skipped 1 row"):
        assert [r["chrf_chrf"] for r in score_table(rows, "chrf", skip_missing=True)] == [None, 100]
