from unittest.mock import patch

import pytest

from embedscore import BERTScorer
from embedscore.analysis import sweep
from embedscore.metrics.bertscore.matching import Matching
from tests.support.cases import CANDIDATES, REFERENCES
from tests.support.helpers import AS_REFERENCES, assert_close, on_cases, refused, values


def test_each_combination_scores_as_its_own_scorer(bert):
    grid = {"layer": [1, 3], "idf": [False, True]}
    with patch.object(Matching, "score", None):  # the layers share their pass
        found = sweep("bertscore", grid, CANDIDATES, REFERENCES, model=bert, **AS_REFERENCES)
    assert len(found) == 4
    for layer in grid["layer"]:
        for idf in grid["idf"]:
            scores = found[f"bertscore layer={layer} idf={idf}"]
            assert_close(values(scores), on_cases(BERTScorer(bert, layer=layer, idf=idf)))


def test_a_long_text_is_swept_in_windows(bert):
    found = sweep("bertscore", {"layer": [1, 3]}, CANDIDATES, REFERENCES, model=bert)
    alone = BERTScorer(bert, layer=1).score(CANDIDATES, REFERENCES)
    assert_close(values(found["bertscore layer=1"]), values(alone))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"layer": 3}, "a list of values"),
        ({"layer": []}, "a list of values"),
        ({"layers": [1]}, "no setting 'layers'"),
    ],
)
def test_refusals(grid, message):
    with refused(message):
        sweep("bertscore", grid, ["a"], ["b"])
