import pytest

from embedscore import BLEURTScorer
from tests.support import cases
from tests.support.helpers import AS_REFERENCES, assert_close, recorded

CANDIDATES, REFERENCES = map(list, zip(*cases.TEXT_PAIRS, strict=True))
pytestmark = pytest.mark.filterwarnings("ignore:In int8")


@pytest.mark.parametrize("name", cases.BLEURT_CASES)
def test_bleurt(name, tmp_path):
    model = cases.bleurt_case(name, tmp_path)
    for dtype, bound in (("fp32", 1e-5), ("fp16", 2e-2), ("int8", 0.15)):
        scores = BLEURTScorer(model, dtype=dtype, device="cpu", **AS_REFERENCES).score(
            CANDIDATES, REFERENCES
        )
        assert_close(scores.bleurt, recorded(f"bleurt/{name}"), bound)
