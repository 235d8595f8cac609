import shutil

import pytest

from embedscore import BERTScorer
from embedscore.bundles import catalog
from tests.support.helpers import refused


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
