import pickle

import numpy as np
import pytest

from embedscore import BARTScorer, BLEURTScorer
from embedscore.backends.cpu.backend import CpuBackend
from embedscore.backends.gpu import runner
from embedscore.rewards import Reward
from tests.support import cases
from tests.support.checkpoints import write_bart, write_classifier
from tests.support.half import TARGETS, on_cpu, profiled_inputs
from tests.support.helpers import assert_close, recorded, refused, values, write_rows

CANDIDATES, REFERENCES = map(list, zip(*cases.TEXT_PAIRS, strict=True))
LONG = "the cat sat on the mat " * 40
pytestmark = pytest.mark.filterwarnings("ignore:In int8")


@pytest.fixture(scope="module")
def bart(tmp_path_factory):
    return write_bart(tmp_path_factory.mktemp("bart"))


@pytest.fixture(scope="module")
def bleurt(tmp_path_factory):
    return cases.bleurt_case("bert", tmp_path_factory.mktemp("bleurt"))


@pytest.fixture
def encoded(monkeypatch):
    """How many texts go through the encoder."""
    counts, states = [], CpuBackend.states
    monkeypatch.setattr(
        CpuBackend, "states", lambda s, b, out: counts.append(len(b)) or states(s, b, out)
    )
    return counts


@pytest.mark.parametrize("name", cases.BART_CASES)
def test_bartscore_on_a_cpu(name, tmp_path):
    model = write_bart(tmp_path, **cases.BART_CASES[name])
    expected = np.array(recorded(f"bartscore/{name}"))
    expected = np.vstack([expected, expected.mean(axis=0)])
    for dtype, bound in (("fp32", 1e-5), ("int8", 0.1)):
        scorer = BARTScorer(model, dtype=dtype, overflow="truncate")
        together = values(scorer.score(CANDIDATES, REFERENCES))
        assert_close(together, expected, bound)
        for index in (1, 6, 11):
            alone = scorer.score([CANDIDATES[index]], [REFERENCES[index]])
            assert_close(values(alone), together[:, index], 2e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_bartscore_on_the_gpu_graphs(bart, target, monkeypatch):
    standard = BARTScorer(bart, dtype="fp16", device="cpu")._core.model.decoder.backend
    monkeypatch.setattr(runner, "TOKEN_BUDGET", 600)
    with on_cpu(target, rounded=True):
        scorer = BARTScorer(bart, dtype="fp16", device="cpu", overflow="truncate")
        scores = scorer.score(CANDIDATES, REFERENCES)
    assert_close(values(scores)[:2], recorded("bartscore/plain"), 1e-2)
    shaped, taken = profiled_inputs(standard)
    assert shaped == taken


def test_one_direction_and_a_shared_source_cost_one_encoding(bart, encoded):
    texts = ["the cat", "it ran", "the dog sat"], ["it is paris"] * 3
    both = BARTScorer(bart).score(*texts)
    assert sum(encoded) == 4
    encoded.clear()
    one = pickle.loads(pickle.dumps(BARTScorer(bart, direction="precision"))).score(*texts)
    assert sum(encoded) == 1
    assert_close(one.precision, both.precision, 2e-6)
    assert np.isnan([one.recall, one.f1]).all()
    encoded.clear()
    reward = Reward("bartscore", bart, score="precision")
    assert_close(reward(completions=texts[0], reference=texts[1]), both.precision, 2e-6)
    assert sum(encoded) == 1
    assert reward(completions=[""], reference=["it"]) == [-20]


def test_one_direction_in_the_commands(bart, cli):
    write_rows("p.jsonl", [{"candidate": c, "reference": r} for c, r in cases.TEXT_PAIRS])
    line = f"score p.jsonl --metric bartscore --model {bart} --direction recall --overflow truncate"
    run = cli(f"{line} --format json --fail-under -1")
    mean = pytest.approx(np.mean(recorded("bartscore/plain")[1]), abs=1e-5)
    assert (run.code, run.json["mean"]) == (1, {"precision": None, "recall": mean, "f1": None})
    assert "NaN" not in cli(f"{line} --format jsonl").out


def test_several_references_give_each_fields_maximum(bart, bleurt):
    group = ["the dog", "it is paris and it ran"]
    for scorer in (BARTScorer(bart), BLEURTScorer(bleurt)):
        each = values(scorer.score(["the cat"] * 2, group))
        together = scorer.score(["the cat", "", "it"], [["", *group], "it", ""])
        assert_close(values(together)[:, 0], each.max(axis=1), 2e-6)
        assert together.empty.tolist() == [False, True, True]
        assert len(scorer.score([], []).empty) == 0


@pytest.mark.parametrize("reference", ["the cat", LONG])
def test_text_past_the_window(bart, bleurt, reference):
    for kind, model in ((BARTScorer, bart), (BLEURTScorer, bleurt)):
        texts = [f"{LONG} dog ran", f"{LONG} is paris"], [reference] * 2
        cut, whole = (kind(model, overflow=rule).score(*texts) for rule in ("truncate", "window"))
        assert cut.truncated.all() and not whole.truncated.any()
        assert np.ptp(values(cut)[0]) < 1e-6 < 1e-4 < np.ptp(values(whole)[0])
        with refused(r"candidates\[0\] has \d+ tokens"):
            kind(model, overflow="error").score(*texts)


def test_the_wrong_models(bert, tmp_path):
    with refused("no default model"):
        BLEURTScorer()
    with refused("has 3 outputs"):
        BLEURTScorer(write_classifier(tmp_path))
    with refused("only BART's decoder"):
        BARTScorer(bert)
