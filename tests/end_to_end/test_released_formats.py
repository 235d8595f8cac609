"""What users stored with a release opens in every later one. Never write these samples again."""

import json

import numpy as np
import pytest

from embedscore import BERTScorer, SemScorer
from tests.support.helpers import DATA, assert_close, on_cases, recorded

STORED = DATA / "format-1"


@pytest.mark.filterwarnings("ignore:In int8")
@pytest.mark.parametrize(("dtype", "tolerance"), [("fp32", 2e-6), ("int8", 2e-2)])
def test_bundles_and_a_table_of_version_1(dtype, tolerance):
    bundle = STORED / dtype
    assert_close(on_cases(BERTScorer(bundle, layer=2)), recorded("bertscore/bert"), tolerance)
    assert_close(on_cases(SemScorer(bundle)), recorded("semscore/Tanh"), tolerance)
    weighted = BERTScorer(bundle, layer=3, idf=STORED / "idf.json")
    assert_close(on_cases(weighted), recorded("bertscore/bert-idf"), tolerance)


def test_bundles_of_version_2():
    half = BERTScorer(DATA / "format-2/fp16", layer=1)
    assert_close(on_cases(half), recorded("bertscore/cased"), 2e-3)
    traced = BERTScorer(DATA / "format-2/traced", layer=1)
    assert_close(on_cases(traced), recorded("bertscore/cased"), 2e-6)


def test_a_table_of_version_2_and_a_baseline_of_version_1():
    files = {"idf": DATA / "format-2/idf.json", "rescale": STORED / "baseline.json"}
    stored = json.loads(files["rescale"].read_text())
    base = np.array([[stored[name]] for name in ("precision", "recall", "f1")])
    rescaled = on_cases(BERTScorer(STORED / "fp32", layer=3, **files))
    assert_close(rescaled * (1 - base) + base, recorded("bertscore/bert-idf"), 2e-6)
