"""Each kernel against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore.kernels.matching import dot_products, normalize_rows, weighted_best
from embedscore.kernels.pooling import MODES, pool
from embedscore.kernels.weights import token_weights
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


@given(sizes, sizes, sizes)
def test_dot_products(rows, columns, width):
    a, b = floats(rows, width), floats(columns, width)[::-1].copy()
    out = np.full((rows, columns), np.nan, np.float32)
    dot_products(a, b, out)
    assert_close(out, a.astype(float) @ b.T, 2e-5)


@given(sizes, sizes, st.sampled_from([0.0, -10.0]))
def test_weighted_best(rows, columns, shift):
    cosines = floats(rows, columns) + np.float32(shift)  # all negative: 0 must not win
    left, right = np.arange(rows) / rows, np.arange(columns) / columns
    expected = left @ cosines.max(axis=1), right @ cosines.max(axis=0)
    assert_close(weighted_best(cosines, left, right), expected, 1e-9)


@given(lengths)
def test_token_weights(lengths):
    offsets = np.cumsum([0, *lengths])
    ids = np.random.default_rng(lengths).integers(0, 6, offsets[-1], dtype=np.int32)
    ids[: lengths[0]] = 0  # a text with no weight
    weights, totals = np.empty(len(ids)), np.empty(len(lengths))
    token_weights(ids, offsets, np.array([0.0, 0.0, 2.0, 0.5]), 3.0, weights, totals)
    raw = np.split(np.array([0.0, 0.0, 2.0, 0.5, 3.0, 3.0])[ids], offsets[1:-1])
    assert_close(totals, [text.sum() for text in raw], 1e-12)
    assert_close(weights, np.concatenate([text / (text.sum() or 1) for text in raw]), 1e-12)


@pytest.mark.parametrize("mode", MODES)
@given(lengths, st.integers(0, 1))
def test_pool(mode, lengths, skip):
    offsets = np.cumsum([0, *lengths])
    vectors, out = floats(offsets[-1], 19), np.full((len(lengths), 19), np.nan)
    pool(vectors, offsets, MODES.index(mode), skip, out)
    plain = {
        "mean": lambda text: text.mean(axis=0),
        "cls": lambda text: text[0],
        "max": lambda text: text.max(axis=0),
        "mean_sqrt_len_tokens": lambda text: text.sum(axis=0) / np.sqrt(len(text)),
        "weightedmean": lambda text: np.average(text, 0, np.arange(len(text)) + skip + 1),
        "lasttoken": lambda text: text[-1],
    }[mode]
    texts = np.split(vectors.astype(float), offsets[1:-1])
    assert_close(out, [plain(text[skip:]) for text in texts], 1e-12)
