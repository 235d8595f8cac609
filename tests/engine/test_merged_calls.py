"""Concurrent calls share batches."""

from functools import partial

import pytest

from embedscore import BERTScorer
from embedscore.backends.cpu.backend import CpuBackend
from embedscore.engine.merged_calls import Merger, Scoring
from embedscore.metrics.base.calls import merger_for
from embedscore.text.rows import Row, read_rows
from tests.support.helpers import assert_close, refused, sentences, values
from tests.support.server import Brake, until


@pytest.fixture
def brake(monkeypatch):
    brake = Brake(monkeypatch)
    yield brake
    brake.release.set()


@pytest.fixture
def submit(bert):
    merger = merger_for(BERTScorer(bert, layer=2, overflow="error", threads=2))
    return lambda *texts: merger.submit(read_rows(texts, ["the cat"] * len(texts)))


def test_calls_that_wait_share_a_step_and_a_cancelled_one_is_dropped(submit, brake, bert):
    first, texts = submit("wait"), sentences(9)
    until(lambda: brake.calls)  # alone, it did not wait for company
    futures = [submit(text) for text in texts]
    assert futures.pop(3).cancel() and texts.pop(3)
    brake.release.set()
    found = [future.result().f1[0] for future in (first, *futures)]
    assert brake.calls == [["wait"], texts]
    assert_close(found[1:], BERTScorer(bert, layer=2).score(texts, ["the cat"] * 8).f1)


def test_a_bad_call_fails_alone(submit, brake):
    submit("wait")
    until(lambda: brake.calls)
    before, bad, after = submit("a"), submit("b", "cat " * 200), submit("c")
    brake.release.set()
    with refused(r"candidates\[1\] has 202 tokens"):
        bad.result()
    assert len(before.result().f1) == len(after.result().f1) == 1


def test_large_calls_hold_up_no_small_one_and_take_turns(submit, brake, bert):
    texts = ["wait", *sentences(3000)]
    huge = submit(*texts)
    until(lambda: brake.calls)
    large = submit(*sentences(500, 1))
    assert submit("a").result(timeout=20).f1.shape == (1,)
    brake.release.set()
    found, order = huge.result(), [call[0] for call in brake.calls]
    assert large.done() and order[2] == sentences(1, 1)[0]
    assert_close(values(found), values(BERTScorer(bert, layer=2).score(texts, ["the cat"] * 3001)))
    with refused(r"candidates\[3001\]"):
        submit(*texts, "cat " * 200).result()


def test_no_rows(submit):
    assert submit().result().f1.shape == (0,)


def test_one_long_row_is_dropped_between_its_batches(bert, monkeypatch):
    merger, batches, run = merger_for(BERTScorer(bert, layer=2, threads=1)), [], CpuBackend.run

    def run_and_leave(backend, batch):
        until(lambda: futures)
        batches.append(batch)
        futures[0].cancel()
        return run(backend, batch)

    futures = []
    monkeypatch.setattr(CpuBackend, "run", run_and_leave)
    futures.append(merger.submit(read_rows(["the cat"], [sentences(5000)])))
    until(lambda: batches and not merger._lanes.get()[1]._is_running)
    assert len(batches) == 1


@pytest.mark.parametrize("failing", ["score", "join"])
def test_no_failure_strands_a_caller(failing):
    class Panic(BaseException):
        pass

    def step(name, given):
        if name == failing and "bad" in str(given):
            raise Panic
        return given

    merger = Merger(Scoring(partial(step, "score"), partial(step, "join"), 1000))
    with pytest.raises(RuntimeError, match="Panic"):
        merger.submit([Row("bad")]).result(30)
    assert merger.submit([Row("good")]).result(30)
