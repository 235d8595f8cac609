import json
import pickle
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from embedscore import BERTScorer, CorrectnessScorer, EmbedScoreError, SemScorer, release_models
from embedscore.bundles.bundle import INT16_BOUNDS
from embedscore.bundles.contents import Use
from embedscore.compat.bert_score import BERTScorer as DropIn
from embedscore.jobs import scoring
from embedscore.kernels.encoder import compiled
from embedscore.kernels.encoder.targets import host
from embedscore.kernels.encoder.targets.x86 import Avx2
from embedscore.metrics.base.signatures import setting_in
from tests.support.helpers import assert_close, on_cases, refused, sentences, write_rows
from tests.support.saved import command
from tests.support.wide import wide_bundle, wide_checkpoint

pytestmark = pytest.mark.skipif(Avx2() not in host.available(), reason="needs AVX2")


@pytest.fixture(autouse=True)
def suited(monkeypatch, tmp_path):
    """A processor on which int16 is faster, and bounds that random weights keep."""
    monkeypatch.setattr(host, "available", lambda: [Avx2()])
    for use in Use.TOKENS, Use.SENTENCES:
        monkeypatch.setitem(INT16_BOUNDS, use, (1e-3, 1e-2))
    monkeypatch.setenv("EMBEDSCORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def dtype_of(scorer):
    return setting_in(scorer.signature, "dtype")


def test_auto_takes_int16_and_one_bundle_serves_both():
    model = wide_checkpoint()
    auto, exact = SemScorer(model), SemScorer(model, dtype="fp32")
    assert (dtype_of(auto), auto.runs_on) == ("int16", "our kernel, with AVX2")
    assert dtype_of(exact) == "fp32" and exact.runs_on.startswith("ONNX Runtime, as")
    assert len(list(Path("cache").glob("*/*/*.*/manifest.json"))) == 1
    assert np.array_equal(on_cases(exact), on_cases(SemScorer(wide_bundle(dtype="fp32").folder)))
    assert 0 < np.abs(on_cases(auto) - on_cases(exact)).max() < 1e-3
    assert "int16" not in DropIn(model_type=str(model), num_layers=2).hash


def test_auto_stays_in_fp32_past_the_bounds(monkeypatch):
    monkeypatch.setitem(INT16_BOUNDS, Use.SENTENCES, (1e-9, 1e-9))
    model = wide_checkpoint()
    assert "has not measured int16 within its bounds" in SemScorer(model).runs_on
    with pytest.warns(UserWarning, match="In int16, .* moved semscore"):
        assert dtype_of(SemScorer(model, dtype="int16")) == "int16"


@pytest.mark.parametrize("second", ["auto", "int16"])
def test_what_the_cache_held_decides_nothing(second):
    model = wide_checkpoint()
    first = SemScorer(model, dtype="fp32")
    kept = pickle.dumps(first)
    later = SemScorer(model, dtype=second)
    assert_close(on_cases(first), on_cases(later), 1e-3)
    with patch("embedscore.export.destinations.export_to_cache", side_effect=AssertionError):
        assert dtype_of(later) == dtype_of(SemScorer(model)) == "int16"
        release_models()
        assert dtype_of(pickle.loads(kept)) == "fp32"
        assert dtype_of(pickle.loads(pickle.dumps(SemScorer(model)))) == "int16"


def test_an_fp32_bundle_serves_where_none_can_be_exported():
    model = wide_checkpoint()
    SemScorer(model, dtype="fp32")
    with patch("embedscore.export.destinations.export_to_cache", side_effect=EmbedScoreError):
        early = SemScorer(model)
    assert dtype_of(early) == "fp32" and "made for fp32 alone" in early.runs_on
    pickled = pickle.dumps(early)
    SemScorer(model)
    release_models()
    assert dtype_of(pickle.loads(pickled)) == "fp32"


def test_a_named_bundle_keeps_its_dtype():
    exact, narrow = (wide_bundle(dtype=dtype).folder for dtype in ("fp32", "int16"))
    assert [dtype_of(SemScorer(each)) for each in (exact, narrow)] == ["fp32", "int16"]
    assert dtype_of(SemScorer(narrow, dtype="fp32")) == "fp32"
    with refused("not made for int16.*--dtype int16"):
        SemScorer(exact, dtype="int16")
    with refused("int16 runs on CPUs only"):
        SemScorer(narrow, dtype="int16", device="cuda")


def test_without_the_kernel_int16_is_fp32_and_says_so(monkeypatch):
    folder = wide_bundle(dtype="int16").folder
    with pytest.warns(UserWarning, match="the kernel has no tanh"):
        assert dtype_of(SemScorer(wide_checkpoint(hidden_act="tanh"), dtype="int16")) == "fp32"
    monkeypatch.setenv("EMBEDSCORE_KERNEL", "0")
    with pytest.warns(UserWarning, match="fp32 and not in int16, as EMBEDSCORE_KERNEL"):
        scorer = SemScorer(folder)
    assert np.array_equal(on_cases(scorer), on_cases(SemScorer(folder, dtype="fp32")))


@pytest.mark.filterwarnings("ignore:In int8")
def test_a_failure_to_compile_falls_back_with_a_warning():
    folder = wide_bundle().folder
    expected = on_cases(SemScorer(folder))
    with (
        patch.object(compiled, "stages", side_effect=RuntimeError("no target")),
        pytest.warns(UserWarning, match=r"failed to compile \(no target"),
    ):
        assert_close(on_cases(SemScorer(folder)), expected, 2e-2)


def test_info_names_the_path(capsys):
    CorrectnessScorer(wide_checkpoint("deberta-v2", is_classifier=True), dtype="int8")
    SemScorer(wide_checkpoint(hidden_act="tanh"))
    shown = command("info", capsys).out
    assert "scores in int8, on our kernel, with AVX2" in shown
    assert "scores in fp32, on ONNX Runtime, as the kernel has no tanh" in shown


def test_what_was_made_in_fp32_works_beside_it(capsys):
    model = wide_checkpoint()
    assert dtype_of(BERTScorer(model, layer=2)) == "int16"
    sides = zip(sentences(300), sentences(300, 1), strict=True)
    write_rows("a.jsonl", [{"candidate": a, "reference": b} for a, b in sides])
    flags = f"a.jsonl --model {model} --layer 2"
    for line in ("score {} -o old.jsonl", "idf {} -o idf.json", "baseline {} -o base.json"):
        assert command(f"{line.format(flags)} --dtype fp32", capsys).code == 0
    assert command(f"score {flags} --idf idf.json --rescale base.json", capsys).code == 0
    with patch.object(scoring, "_write", side_effect=KeyboardInterrupt):
        command(f"score {flags} --dtype fp32 -o new.jsonl", capsys)
    assert "Resuming after 300" in command(f"score {flags} -o new.jsonl --resume", capsys).err
    assert "dtype:int16" in json.loads(Path("new.jsonl").read_text().splitlines()[0])["signature"]
    assert command("compare old.jsonl new.jsonl", capsys).code == 0
    assert command("check new.jsonl --against old.jsonl --max-row-drop 0.001", capsys).code == 0
