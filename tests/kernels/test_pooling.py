import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore.kernels.pooling import MODES, pool
from tests.support.helpers import assert_close

lengths = st.lists(st.integers(2, 12), min_size=1, max_size=6)


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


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
