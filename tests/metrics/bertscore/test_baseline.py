import numpy as np
import pytest

from embedscore import BERTScorer
from embedscore.bundles import catalog
from embedscore.bundles.contents import ModelInfo
from embedscore.metrics.bertscore.baseline import find_baseline
from tests.support.helpers import assert_close, on_cases, recorded, refused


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
