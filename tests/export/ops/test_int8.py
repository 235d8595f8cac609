import json
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from embedscore import BERTScorer, SemScorer
from embedscore.bundles.bundle import ERROR_BOUNDS
from embedscore.bundles.contents import Use
from embedscore.cli.main import main
from embedscore.export.ops.int8 import hadamard, quantise_weights
from embedscore.export.sample_inputs import own_texts
from tests.support.checkpoints import FAMILIES
from tests.support.helpers import as_the_references, assert_close, on_cases, recorded, refused

# Models this narrow and random quantise worse than real ones, which tests/full holds to the bounds.
pytestmark = pytest.mark.filterwarnings("ignore:In int8")


@pytest.mark.parametrize("family", FAMILIES)
def test_int8_stays_near_the_reference(checkpoints, family):
    scorer = BERTScorer(checkpoints[family], layer=2, dtype="int8")
    gaps = np.abs(on_cases(scorer) - recorded(f"bertscore/{family}"))
    assert 1e-5 < gaps.mean() < 2e-3
    assert gaps.max() < 1e-2
    assert "|dtype:int8|calibration:" in scorer.signature


@given(st.integers(0, 1000), st.sampled_from([1, 2, 7, 64]), st.sampled_from([0.0, 5.0, -5.0]))
def test_no_pair_of_weights_can_saturate(seed, inputs, shift):
    weights = np.random.default_rng(seed).standard_t(3, (50, inputs)) + shift
    weights[0] = 0
    values, scales = quantise_weights(weights)
    assert (np.abs(values * scales[:, None] - weights) <= 0.5001 * scales[:, None]).all()
    pairs = np.pad(values.astype(int), [(0, 0), (0, inputs % 2)]).reshape(50, -1, 2)
    assert 255 * pairs.clip(min=0).sum(axis=2).max() <= 2**15 - 1
    assert 255 * pairs.clip(max=0).sum(axis=2).min() >= -(2**15)


@pytest.mark.parametrize("size", [1, 2, 32])
def test_the_rotation_is_its_own_inverse(size):
    assert_close(hadamard(size) @ hadamard(size), np.eye(size))


def test_the_check_texts_are_not_calibrated_on():
    assert not {text for pair in own_texts("check") for text in pair} & set(
        own_texts("calibration")
    )


def test_a_bundle_keeps_its_dtype_and_its_measured_error(bert, tmp_path, capsys):
    folder = tmp_path / "bundle"
    assert main(["export", str(bert), "-o", str(folder), "--dtype", "int8"]) == 0
    assert "differs from fp32 by" in capsys.readouterr().err
    assert not list(folder.glob("*fp32*")) + list(folder.glob("taps*"))
    errors = json.loads((folder / "manifest.json").read_text())["errors"]
    sides = list(zip(*own_texts("check"), strict=True))
    for metric, make, field in [
        ("bertscore", lambda model: BERTScorer(model, layer=3), "f1"),
        ("semscore", SemScorer, "similarity"),
    ]:
        gaps = np.abs(
            np.subtract(
                *(getattr(as_the_references(make(m)).score(*sides), field) for m in (bert, folder))
            )
        )
        assert_close([errors[metric]["mean"], errors[metric]["max"]], [gaps.mean(), gaps.max()])
    with refused("is in int8, not fp32"):
        SemScorer(folder, dtype="fp32")


def test_an_error_past_the_bound_warns(bert, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(ERROR_BOUNDS, Use.TOKENS, (1e-6, 1.0))
    with pytest.warns(UserWarning, match="In int8, tiny-bert moved bertscore by"):
        BERTScorer(bert, layer=1, dtype="int8")
    with warnings.catch_warnings(action="always"):
        assert main(["export", str(bert), "-o", str(tmp_path / "bundle"), "--dtype", "int8"]) == 0
    assert "warning: In int8" in capsys.readouterr().err


def test_quantising_does_not_hide_an_overflow(own_bert):
    tensors = load_file(own_bert / "model.safetensors")
    word = (own_bert / "vocab.txt").read_text(encoding="utf-8").split("\n").index("paris")
    tensors["embeddings.word_embeddings.weight"][word, 0] = 3e38
    tensors["embeddings.position_embeddings.weight"][-3, 0] = 3e38
    save_file(tensors, own_bert / "model.safetensors")
    with refused("NaN or infinity"):
        BERTScorer(own_bert, layer=2, dtype="int8").score(["paris " * 200], ["cat"])
