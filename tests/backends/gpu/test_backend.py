"""The GPU's back end, with the CPU provider standing in."""

import shutil
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from filelock import FileLock, Timeout
from hypothesis import given
from hypothesis import strategies as st

from embedscore import BERTScorer, SemScorer
from embedscore.analysis import explain
from embedscore.backends.base import CPU, Device, DeviceStatus, Placed, Placement
from embedscore.backends.batch_plans import bucket, plan_buckets
from embedscore.backends.cpu.backend import CpuBackend
from embedscore.backends.gpu import diagnosis, probe, providers, runner, vectors
from embedscore.backends.gpu.backend import GpuBackend
from embedscore.backends.gpu.memory import WORKING_ROOM, Budget, BufferPool
from embedscore.backends.gpu.session import GpuSession
from embedscore.bundles.bundle import Bundle
from embedscore.cli.main import main
from embedscore.metrics.base import model
from embedscore.metrics.bertscore.matching import Matcher
from tests.support.half import on_cpu, watching_runs
from tests.support.helpers import DATA, assert_close, on_cases, recorded, refused, sentences, values


@pytest.fixture(scope="module")
def bundle(bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu") / "bundle"
    flags = "--dtype=fp32", "--device=cuda", "--layer=3"
    assert main(["export", str(bert), "-o", str(folder), *flags]) == 0
    return folder


@pytest.fixture(autouse=True)
def standing_in(bundle):
    with on_cpu("packed"):
        yield


def on_host():
    return patch.object(model, "open_backend", CpuBackend)


@pytest.fixture(params=[(BERTScorer, {"layer": 2}), (SemScorer, {})], ids=["tokens", "pooled"])
def make(request, bundle):
    kind, own = request.param
    return lambda **settings: kind(bundle, device="cpu", **own, **settings)


@given(st.lists(st.integers(1, 600), max_size=200), st.integers(64, 20_000), st.integers(1, 80))
def test_buckets_hold_each_text_once_within_the_budget(lengths, budget, most):
    batches = plan_buckets(np.array(lengths, np.int64), budget, most)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        width = bucket(longest := max(lengths[index] for index in batch))
        assert width % 8 == 0 and longest <= width <= max(16, 1.5 * longest)
        assert len(batch) <= most and (len(batch) == 1 or len(batch) * width <= budget)


def test_batches_are_full_and_only_scores_come_back(make):
    texts = [t for words in range(8, 28) for t in sentences(400, seed=words, words=words)]
    texts = list(np.random.default_rng(0).permutation(texts))
    with watching_runs() as seen:
        make().score(texts[::2], texts[1::2])
    assert seen.rows == seen.tokens
    assert seen.tokens > 0.85 * seen.batches * runner.TOKEN_BUDGET  # the last chunk is short
    assert seen.to_host == 8 * len(texts) // 2


def test_cached_references_are_not_encoded_again(make):
    scorer, sides = make(), (sentences(30, 1), sentences(30, 2))
    tokens = []
    for _ in range(2):
        with watching_runs() as seen:
            found = values(scorer.score(*sides))
        tokens.append(seen.tokens)
        assert seen.to_host == 8 * 30
    assert tokens[1] == tokens[0] / 2
    assert_close(found, values(make(cache_mb=0).score(*sides)))


@pytest.mark.parametrize(("kind", "own"), [(BERTScorer, {"layer": 2}), (SemScorer, {})])
def test_windows_and_tiles_give_the_hosts_scores(bert, bundle, kind, own, monkeypatch):
    monkeypatch.setattr(vectors, "TILE", 100)
    found = on_cases(kind(bundle, overflow="window", max_length=40, **own))
    with on_host():
        assert_close(found, on_cases(kind(bert, overflow="window", max_length=40, **own)))


def test_an_explanation_gets_its_cosines(bert, bundle, monkeypatch):
    monkeypatch.setattr(vectors, "TILE", 4)
    pair = "the cat sat on the mat", "it is the dog"
    [found] = explain(BERTScorer(bundle, layer=2), *pair).alignments
    with on_host():
        [expected] = explain(BERTScorer(bert, layer=2), *pair).alignments
    assert_close(found.cosines, expected.cosines)


def test_a_claim_meets_all_its_passages_in_few_runs(bundle, monkeypatch):
    monkeypatch.setattr(vectors, "TILE", 50)
    opened = Bundle(bundle)
    backend = GpuBackend(opened, opened.graphs[0], Placement())
    lengths = np.array([7, *[3, 9] * 10])
    rows = backend.allocate(int(lengths.sum()))
    rows.owner[:] = np.random.default_rng(0).normal(size=rows.shape)
    texts, rights = Placed(rows, np.cumsum(lengths) - lengths, lengths), np.arange(20, 0, -1)
    with patch.object(GpuSession, "run", autospec=True, side_effect=GpuSession.run) as run:
        found = list(backend.cosines_with_each(texts, 0, rights))
    assert run.call_count == 3
    for matrix, right in zip(found, rights, strict=True):
        assert_close(matrix, np.vstack(list(backend.cosines(texts, 0, right))))


def test_vectors_that_found_no_room_on_the_device_are_sent_in_pieces(make, monkeypatch):
    allocate, run, sent = BufferPool.allocate, GpuSession.run, []

    def elsewhere(self, rows, width):
        return replace(allocate(self, rows, width), device=Device("cpu", 1))

    def watched(self, inputs, outputs):
        if "vectors" in inputs:
            sent.append(len(inputs["vectors"]))
        run(self, inputs, outputs)

    sides = sentences(90, 1), sentences(90, 2)
    expected = values(make().score(*sides))
    monkeypatch.setattr(vectors, "_MOST_SLOTS", 40)
    monkeypatch.setattr(BufferPool, "allocate", elsewhere)
    monkeypatch.setattr(GpuSession, "run", watched)
    scorer = make()
    for _ in range(2):  # the second time from the cache
        assert_close(values(scorer.score(*sides)), expected)
    assert max(sent) <= 2 * 40


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("tile", [2, 100])
def test_a_vector_that_is_not_finite_spoils_only_its_own_pairs(bad, tile, monkeypatch):
    monkeypatch.setattr(vectors, "TILE", tile)
    device = vectors.Vectors(CPU, Budget(), threads=1)
    rows = device.allocate(9, 4)
    rows.owner[:] = np.random.default_rng(0).normal(size=(9, 4))
    rows.owner[7, 2] = bad
    texts = Placed(rows, np.array([0, 3, 6]), np.full(3, 3))
    with np.errstate(invalid="ignore"):
        sums = device.match(texts, np.tile([1.0, 0, 0], 3), np.array([[0, 1], [0, 2], [2, 1]]))
    assert np.isnan(sums).all(axis=1).tolist() == [False, True, True]


def test_a_lack_of_memory_halves_the_batches_for_a_while(bundle, monkeypatch):
    run, sizes, limit = GpuSession._run, [], 200

    def scarce(self, inputs, *rest):
        if "places" in inputs:
            sizes.append(len(inputs["places"]))
            if sizes[-1] > limit:
                raise RuntimeError("Available memory of 10 is smaller than requested bytes of 99")
        run(self, inputs, *rest)

    def largest_run():
        sizes.clear()
        assert_close(on_cases(scorer), recorded("bertscore/bert"), 2e-6)
        return max(sizes)

    scorer = BERTScorer(bundle, layer=2, cache_mb=0)
    monkeypatch.setattr(GpuSession, "_run", scarce)
    whole = largest_run()
    assert whole > limit >= largest_run()
    limit = 100
    with refused("no memory for one text of 160 tokens"):
        on_cases(scorer)
    limit = whole
    assert any(largest_run() == whole for _ in range(4 * runner.RUNS_TO_RECOVER))


def test_one_thread_makes_every_run_while_others_prepare(bundle, monkeypatch):
    both, scores, calls = threading.Barrier(2, timeout=30), Matcher.scores, []

    def meet(self, pairs):
        calls.append(pairs)
        if len(calls) <= 2:
            both.wait()
        return scores(self, pairs)

    monkeypatch.setattr(runner, "TOKEN_BUDGET", 30)
    monkeypatch.setattr(Matcher, "scores", meet)
    with watching_runs() as seen:
        assert_close(on_cases(BERTScorer(bundle, layer=2)), recorded("bertscore/bert"), 2e-6)
    assert len(calls) > 2
    assert [thread.name for thread in seen.threads] == ["embedscore-gpu"]


@given(st.integers(1, 100_000), st.integers(0, 10**10))
def test_the_shares_of_a_cap_stay_within_it(cap_mb, weights):
    model, held = Budget.of(cap_mb, weights)
    assert model + held + (WORKING_ROOM if held else 0) <= cap_mb * 10**6
    assert model >= min(weights, cap_mb * 10**6)


def test_one_process_at_a_time_builds_an_engine_under_a_key_of_its_settings(
    bundle, tmp_path, monkeypatch
):
    opened = Bundle(bundle)

    def building(_bundle, _file, _threads, given):
        folder = Path(given[0][1]["trt_engine_cache_path"])
        with pytest.raises(Timeout):
            FileLock(folder.with_name(f".{folder.name}.lock")).acquire(blocking=False)
        folder.mkdir(exist_ok=True)
        (folder / "built.engine").touch()
        return folder

    def engine(card=0, cap=None, profile=(64, 512)):
        placement = Placement(Device("tensorrt", card), engines=tmp_path)
        return providers.load_tensorrt(opened, opened.graphs[0], placement, cap, profile)

    monkeypatch.setattr(providers, "load_graph", building)
    monkeypatch.setattr(diagnosis, "examine", lambda _: DeviceStatus(["A", "A", "B"], None))
    folders = [engine(), engine(card=2), engine(cap=10**9), engine(profile=(32, 512))]
    assert engine(card=1) == folders[0]
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    folders.append(engine())
    monkeypatch.setattr(probe, "tensorrt_version", lambda: 101500)
    assert len({*folders, engine()}) == 6


def test_tensorrt_plans_for_one_batch_within_its_limits():
    bundle = SimpleNamespace(model=SimpleNamespace(width=768), size=300 * 10**6)

    def texts(length, cap_mb=0):
        return providers.tensorrt_profile(bundle, 16_384, length, cap_mb * 10**6)[0]

    assert (texts(512), texts(8192)) == (32, 1)
    assert texts(512, 1000) == 5  # 69 MB each, in half of 700
    with refused("no room for one text of 8192 tokens"):
        texts(8192, 4000)


def test_a_cached_bundle_with_padded_rows_is_exported_again(own_bert):
    folder = BERTScorer(own_bert, layer=1, dtype="fp16")._core.model.bundle.folder
    shutil.rmtree(folder)
    shutil.copytree(DATA / "format-2/fp16", folder)
    assert BERTScorer(own_bert, layer=1, dtype="fp16")._core.model.graph.is_packed
