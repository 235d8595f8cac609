"""Tiny models of every family, against the recorded scores of the reference implementations."""

import pytest

from embedscore import BERTScorer, SemScorer
from tests.support import cases
from tests.support.helpers import assert_close, on_cases, recorded


@pytest.mark.parametrize("name", cases.BERTSCORE_CASES)
def test_bertscore(name, tmp_path):
    settings = cases.bertscore_case(name, tmp_path)
    assert_close(on_cases(BERTScorer(tmp_path, **settings)), recorded(f"bertscore/{name}"), 2e-6)


@pytest.mark.parametrize("name", cases.SEMSCORE_CASES)
def test_semscore(name, tmp_path):
    cases.semscore_case(name, tmp_path)
    assert_close(on_cases(SemScorer(tmp_path)), recorded(f"semscore/{name}"), 2e-6)


@pytest.mark.parametrize(
    ("model", "pooling", "like"), [("mpnet", "cls", "cls_token"), ("cls_token", "mean", "mpnet")]
)
def test_pooling_overrides_the_models_own(model, pooling, like, tmp_path):
    cases.semscore_case(model, tmp_path)
    scorer = SemScorer(tmp_path, pooling=pooling)
    assert_close(on_cases(scorer), recorded(f"semscore/{like}"), 2e-6)
    assert f"|pooling:{pooling}|" in scorer.signature


def test_max_length_acts_like_a_model_with_that_window(bert):
    scorer = BERTScorer(bert, layer=1, max_length=20)
    assert_close(on_cases(scorer), recorded("bertscore/short-window"), 2e-6)
