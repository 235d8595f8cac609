"""Several layers from one pass."""

import pytest

from embedscore import BERTScorer
from embedscore.backends.cpu.multi_layer import LayersBackend
from embedscore.compat import bert_score
from embedscore.metrics.bertscore.matching import matching_of
from embedscore.text.rows import read_rows
from tests.support.cases import CANDIDATES, REFERENCES
from tests.support.checkpoints import FAMILIES
from tests.support.helpers import DATA, assert_close, sentences, values, write_rows

MANY = [*CANDIDATES, *sentences(300, words=12)], [*REFERENCES, *sentences(30, 1) * 10]


def assert_as_one_by_one(model, layers, **settings):
    deepest = matching_of(BERTScorer(model, layer=max(layers), **settings))
    assert deepest.model.has_layers_at_once
    found = deepest.score_layers(read_rows(*MANY), dict.fromkeys(layers))
    for layer, scores in zip(layers, found, strict=True):
        alone = BERTScorer(model, layer=layer, **settings).score(*MANY)
        assert_close(values(scores), values(alone))
        assert scores.to_dict() | dict.fromkeys(("precision", "recall", "f1")) == (
            alone.to_dict() | dict.fromkeys(("precision", "recall", "f1"))
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(checkpoints, family):
    assert_as_one_by_one(checkpoints[family], [2, 0, 3], idf=True)


@pytest.mark.filterwarnings("ignore:In int8")
def test_int8_and_the_first_releases_bundles(bert):
    assert_as_one_by_one(bert, [1, 2], dtype="int8")
    for bundle in ("fp32", "int8"):
        assert_as_one_by_one(DATA / "format-1" / bundle, [0, 1])


@pytest.fixture
def passes(monkeypatch):
    """How many texts went through all the layers together."""
    counts, real = [], LayersBackend.encode
    monkeypatch.setattr(
        LayersBackend, "encode", lambda s, b, out: counts.append(len(b)) or real(s, b, out)
    )
    return counts


@pytest.mark.parametrize(
    ("overflow", "words", "encoded"), [("truncate", 1, 2), ("window", 1, 2), ("window", 300, 0)]
)
def test_the_drop_in(bert, passes, overflow, words, encoded):
    pair = ["the cat " * words], ["a dog"]
    *_, f1 = bert_score.score(*pair, bert, 1, all_layers=True, overflow=overflow)
    assert sum(passes) == encoded
    assert_close(f1, [BERTScorer(bert, layer=n).score(*pair).f1 for n in range(len(f1))])


def test_correlate(cli, passes):
    texts = zip(sentences(8), sentences(8, 1), strict=True)
    write_rows("p.jsonl", [{"hyp": c, "ref": r, "human": len(c)} for c, r in texts])
    line = "correlate p.jsonl --human human --metric bertscore --resamples 99 --format json --idf"
    together = cli(f"{line} --layer 3,1-2").json["metrics"]
    assert sum(passes) == 16
    for layer, entry in zip((3, 1, 2), together, strict=True):
        [alone] = cli(f"{line} --layer {layer}").json["metrics"]
        assert (entry["name"], entry["signature"]) == (
            f"bertscore layer={layer}",
            alone["signature"],
        )
        assert_close(entry["segment"]["pearson"], alone["segment"]["pearson"], 1e-5)
