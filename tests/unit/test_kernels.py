"""Each kernel against plain NumPy."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore.kernels.codegen import machine_code
from embedscore.kernels.codegen.jit import kernel
from embedscore.kernels.greedy_matching import match_pairs, normalize_rows, token_weights
from embedscore.kernels.pooling import MODES, pool
from tests.support.helpers import assert_close, finish, start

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


def test_a_later_process_needs_no_numba_and_damage_costs_a_compilation(tmp_path):
    program = (
        "import sys, numpy as np; from embedscore.kernels.greedy_matching import normalize_rows;"
        "rows = np.float32([[3, 4]]); normalize_rows(rows, rows);"
        "print(round(10 * rows[0, 0]), 'numba' in sys.modules)"
    )

    def run(folder=tmp_path):
        return finish(start("-c", program, env={"NUMBA_CACHE_DIR": str(folder)}))

    assert [run(), run()] == [(0, "6 True\n", ""), (0, "6 False\n", "")]
    [kept] = tmp_path.iterdir()
    kept.write_bytes(kept.read_bytes()[:-99] + bytes(99))
    assert run() == run(kept / "no folder") == (0, "6 True\n", "")


def test_a_kernel_refuses_an_array_with_gaps():
    with pytest.raises(ValueError, match="contiguous"):
        normalize_rows(floats(4, 6)[:, ::2], floats(4, 3))


def test_code_that_needs_numbas_runtime_runs_and_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(machine_code, "_NEVER_CALLED", re.compile("nothing"))
    rows = np.float32([[3, 4]])
    assert kernel(normalize_rows.__wrapped__)(rows, rows)
    assert_close(rows, [0.6, 0.8])
    assert not any(tmp_path.iterdir())
