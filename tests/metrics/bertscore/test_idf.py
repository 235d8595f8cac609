import json

import pytest

from embedscore import BERTScorer, IdfTable
from tests.support.cases import CANDIDATES, REFERENCES
from tests.support.checkpoints import edit_json
from tests.support.helpers import AS_REFERENCES, assert_close, on_cases, recorded, refused

CORPUS = [text for group in REFERENCES for text in ([group] if isinstance(group, str) else group)]


def test_a_corpus_a_table_and_its_file_weigh_alike(bert, tmp_path):
    from_corpus = BERTScorer(bert, layer=3, idf=CORPUS, **AS_REFERENCES)
    from_corpus.idf_table.save(tmp_path / "idf.json")
    signature = (
        BERTScorer(bert, layer=3, idf=True, **AS_REFERENCES).score(CANDIDATES, REFERENCES).signature
    )
    for idf in (
        REFERENCES,
        from_corpus.idf_table,
        tmp_path / "idf.json",
        str(tmp_path / "idf.json"),
    ):
        scorer = BERTScorer(bert, layer=3, idf=idf, **AS_REFERENCES)
        assert_close(on_cases(scorer), recorded("bertscore/bert-idf"), 2e-6)
        assert scorer.signature == signature
    alone = from_corpus.score(CANDIDATES[:1], REFERENCES[:1])
    assert_close(alone.f1, recorded("bertscore/bert-idf")[2][0], 2e-6)


@pytest.mark.parametrize("references", [["the cat"], ["the cat", "the cat"], ["a b", "b a"]])
def test_references_that_all_weigh_nothing_are_refused(bert, references):
    with refused("IDF needs texts that differ"):
        BERTScorer(bert, layer=1, idf=True).score(["dog"] * len(references), references)


def test_a_side_with_no_weight_is_never_silent(bert):
    with pytest.warns(UserWarning, match="In 1 of 2 rows, every token of one side weighs 0"):
        scores = BERTScorer(bert, layer=1, idf=True).score(["the", "dog"], ["the cat", "the mat"])
    assert (scores.precision[0], scores.f1[0]) == (0, 0)
    assert scores.recall[0] > 0
    assert scores.empty.tolist() == [True, False]


def test_blank_references_need_no_idf(bert):
    scorer = BERTScorer(bert, layer=1, idf=True)
    assert scorer.score(["cat"], [""]).empty.all()
    assert len(scorer.score([], []).f1) == 0


@pytest.mark.parametrize(
    ("idf", "message"),
    [
        ([], "corpus has no text"),
        (["a", None], r"idf\[1\] is None"),
        ({5: 1.0}, "idf must be"),
        ("missing.json", "Cannot read the IDF table missing.json"),
        (__file__, "is not an IDF table"),
    ],
)
def test_bad_idf(bert, idf, message):
    with refused(message):
        BERTScorer(bert, layer=1, idf=idf)


def test_a_table_is_checked(bert, checkpoints, tmp_path):
    path = tmp_path / "idf.json"
    BERTScorer(bert, layer=1, idf=CORPUS).idf_table.save(path)
    with refused("made for tiny-bert, whose vocabulary differs"):
        BERTScorer(checkpoints["roberta"], layer=1, idf=path)
    edit_json(path, texts=json.loads(path.read_text())["texts"] + 1)
    with refused("damaged"):
        IdfTable.load(path)
    edit_json(path, format_version=9)
    with refused("format version 9, .* up to version 2"):
        IdfTable.load(path)
