from unittest.mock import patch

import numpy as np
import pytest

from embedscore.kernels.encoder import integer_attention, stage_writer
from tests.support.intrinsics import uncached
from tests.support.kernel import in_kernel, needs_the_kernel, texts
from tests.support.wide import wide_bundle as wide

pytestmark = [needs_the_kernel, pytest.mark.filterwarnings("ignore:In int8")]


def contexts(session, lengths):
    """Of the first layer. The first token's row is large, as in a trained model."""
    state = session._blank(texts(lengths).offsets)
    rows = session._real(state)
    rows[:] = np.random.default_rng(0).normal(size=rows.shape)
    rows[0] *= 3
    with session._turn():
        session._advance(state, slice(2))
    return state.inner[: len(rows), : session._shape.widest]


@pytest.mark.parametrize(
    "settings",
    [
        {"family": "mpnet"},
        {"family": "qwen3"},
        {"family": "modernbert", "layer_types": ("sliding_attention",) * 3},
    ],
    ids=str,
)
def test_it_is_next_to_attention_in_fp32(settings):
    bundle, lengths = wide(**settings), [4001, 64, 65, 3, 160]
    found = contexts(in_kernel(bundle, 1), lengths)
    with uncached(), patch.object(stage_writer, "FROM_LENGTH", 1 << 30):
        expected = contexts(in_kernel(bundle, 1), lengths)
    gaps = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert 0 < gaps.mean() < 5e-3 and gaps.max() < 2e-2


def test_every_sum_is_exact_in_fp32():
    largest_head = integer_attention.LARGEST_HEAD
    assert (integer_attention.NORM + largest_head**0.5 / 2 + 1) ** 2 < 2**24
    assert integer_attention.WHOLE * (integer_attention.LARGEST_VALUE + 1) < 2**24
