import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore.kernels.greedy_matching import match_pairs, normalize_rows, token_weights
from tests.support.helpers import assert_close

sizes = st.integers(1, 40)
lengths = st.lists(st.integers(2, 12), min_size=1, max_size=6)


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@given(sizes, sizes)
def test_normalize_rows(rows, width):
    vectors = floats(rows, width) * 1e25  # their squares overflow in fp32
    out = np.empty_like(vectors)
    assert normalize_rows(vectors, out)
    assert_close(out, vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_normalize_rows_reports_what_is_not_finite(bad):
    vectors = floats(5, 37)
    vectors[3, 20] = bad
    assert not normalize_rows(vectors, np.empty_like(vectors))


def test_a_zero_row_stays_zero():
    out = np.ones((1, 4), np.float32)
    assert normalize_rows(np.zeros((1, 4), np.float32), out)
    assert not out.any()


@given(sizes, sizes, sizes, st.booleans())
def test_match_pairs(rows, columns, width, opposed):
    a, b = floats(rows, width), floats(columns, width)[::-1]
    if opposed:  # every product is negative, and 0 must not win
        a, b = np.abs(a), -np.abs(b)
    left, right = np.arange(rows) / rows**2, np.arange(columns) / columns**2
    starts, offsets = np.array([columns, 0]), np.cumsum([0, rows, columns])
    sums, pairs = np.empty((2, 2)), np.array([[0, 1], [1, 0]])
    room = np.empty(max(rows, columns), np.float32)
    match_pairs(np.vstack([b, a]), starts, offsets, np.hstack([left, right]), pairs, room, sums)
    cosines = a.astype(float) @ b.T
    expected = [left @ cosines.max(axis=1), right @ cosines.max(axis=0)]
    assert_close(sums, [expected, expected[::-1]], 2e-5)


@given(lengths)
def test_token_weights(lengths):
    offsets = np.cumsum([0, *lengths])
    ids = np.random.default_rng(lengths).integers(0, 6, offsets[-1], dtype=np.int32)
    ids[: lengths[0]] = 0  # a text with no weight
    weights, totals = np.empty(len(ids)), np.empty(len(lengths))
    token_weights(ids, offsets, np.array([0.0, 0.0, 2.0, 0.5, 3.0]), weights, totals)
    raw = np.split(np.array([0.0, 0.0, 2.0, 0.5, 3.0, 3.0])[ids], offsets[1:-1])
    assert_close(totals, [text.sum() for text in raw], 1e-12)
    assert_close(weights, np.concatenate([text / (text.sum() or 1) for text in raw]), 1e-12)
