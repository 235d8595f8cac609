import json
import shutil

import numpy as np
import pytest

from embedscore import BERTScorer, IdfTable
from embedscore.metrics.bertscore.baseline import find_baseline
from embedscore.models import catalog
from embedscore.models.contents import ModelInfo
from tests.support.cases import CANDIDATES, REFERENCES
from tests.support.checkpoints import edit_json
from tests.support.helpers import assert_close, on_cases, recorded, refused

CORPUS = [text for group in REFERENCES for text in ([group] if isinstance(group, str) else group)]


def test_a_corpus_a_table_and_its_file_weigh_alike(bert, tmp_path):
    from_corpus = BERTScorer(bert, layer=3, idf=CORPUS)
    from_corpus.idf_table.save(tmp_path / "idf.json")
    signature = BERTScorer(bert, layer=3, idf=True).score(CANDIDATES, REFERENCES).signature
    for idf in (
        REFERENCES,
        from_corpus.idf_table,
        tmp_path / "idf.json",
        str(tmp_path / "idf.json"),
    ):
        scorer = BERTScorer(bert, layer=3, idf=idf)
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


def test_rescaling_follows_the_maximum(bert, tmp_path):
    path = tmp_path / "baseline.tsv"
    path.write_text("LAYER,P,R,F\n1,0,0,0\n2,0.5,0.6,0.7\n")
    floor = np.array([[0.5], [0.6], [0.7]])
    expected = (np.array(recorded("bertscore/bert")) - floor) / (1 - floor)
    for rescale in ((0.5, 0.6, 0.7), path):
        assert_close(on_cases(BERTScorer(bert, layer=2, rescale=rescale)), expected, 1e-5)
    with refused("no row for layer 3"):
        BERTScorer(bert, layer=3, rescale=path)


@pytest.mark.parametrize(
    ("rescale", "message"),
    [
        (True, "No baseline is known for tiny-bert"),
        ("missing.tsv", "Cannot read the baseline file"),
        (__file__, "is not a baseline file"),
        ((0.5, 0.5), "three numbers"),
        ((0.5, 0.5, 1.0), "below 1"),
        ((0.5, 0.5, float("nan")), "three numbers"),
        (0.5, "rescale must be"),
    ],
)
def test_bad_baselines(bert, rescale, message):
    with refused(message):
        BERTScorer(bert, layer=1, rescale=rescale)


def published(name, lang):
    info = ModelInfo(name, "", "bert", 24, 8, 512, catalog.by_name(name))
    return find_baseline(True, info, catalog.tuned_layer(info.catalog_name), lang)


def test_published_baselines():
    assert_close(published("FacebookAI/roberta-large", None).values[2], 0.83122575)
    assert published("bert-base-chinese", None).label == "zh"
    assert published("xlm-roberta-base", "de") != published("xlm-roberta-base", "fr")
    for name in ("xlm-roberta-base", "distilbert-base-multilingual-cased"):
        with refused("multilingual.* Set lang"):
            published(name, None)
    with refused("in 'de', only in: en"):
        published("roberta-large", "de")


@pytest.mark.parametrize(
    ("lang", "model", "layer"),
    [
        (None, "roberta-large", 17),
        ("zh", "bert-base-chinese", 8),
        ("tr", "dbmdz/bert-base-turkish-cased", 10),
        ("en-sci", "allenai/scibert_scivocab_uncased", 8),
        ("sw", "bert-base-multilingual-cased", 9),
    ],
)
def test_defaults(lang, model, layer):
    assert catalog.default_model(lang) == model
    assert catalog.tuned_layer(catalog.by_name(model)) == layer


def test_only_the_real_owner_shares_a_models_name():
    assert catalog.by_name("google-bert/bert-base-uncased") == "bert-base-uncased"
    assert catalog.by_name("someone/bert-base-uncased") is None
    assert catalog.by_name("distilbert/roberta-large") is None


def test_a_folder_cannot_pass_for_a_model_whose_weights_we_know(bert, tmp_path):
    with refused("No tuned layer"):
        BERTScorer(shutil.copytree(bert, tmp_path / "roberta-large"))
    named = shutil.copytree(bert, tmp_path / "bert_uncased_L-4_H-128_A-2")
    assert "|layer:3|" in BERTScorer(named).signature
