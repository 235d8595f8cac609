"""The ring of rows gives back what was put in, or nothing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore import BERTScorer
from embedscore.backends.base import Placed
from embedscore.engine.reference_cache import VectorCache
from embedscore.text.packed import offsets_of


@pytest.fixture(scope="module")
def backend(bert):
    return BERTScorer(bert, layer=0)._core.model.backend


def vectors(backend, names):
    """Text N has N rows, and each row a value of its own."""
    rows = backend.allocate(sum(names))
    rows[:] = np.array([1000 * name + step for name in names for step in range(name)])[:, None]
    return rows


def use(cache, backend, names):
    """Gives the names that were found, and keeps them all."""
    keys, lengths, found = [bytes([name]) for name in names], np.array(names), {}

    def place(indices):
        found.update(names=lengths[indices].tolist(), rows=backend.allocate(lengths[indices].sum()))
        return found["rows"]

    cache.fetch(keys, np.arange(len(names)), lengths, place)
    if found:
        assert (found["rows"] == vectors(backend, found["names"])).all()
    placed = Placed(vectors(backend, names), offsets_of(names)[:-1], lengths)
    cache.keep(keys, placed, range(len(names)))
    return found.get("names", [])


calls = st.lists(st.lists(st.integers(1, 40), min_size=1, max_size=6, unique=True), max_size=30)


@given(calls, st.integers(1, 60_000))
def test_whatever_is_found_is_right_and_the_limit_holds(backend, calls, limit):
    cache = VectorCache(backend, None, limit)
    for names in calls:
        use(cache, backend, names)
        assert cache._ring.nbytes <= max(limit, backend.allocate(1).nbytes)


def test_a_text_in_constant_use_outlives_the_others(backend):
    cache = VectorCache(backend, None, 200 * backend.allocate(1).nbytes)
    found = [use(cache, backend, [1, name]) for name in [*range(2, 40), 2, 39]]
    assert found == [[], *[[1]] * 38, [1, 39]]
