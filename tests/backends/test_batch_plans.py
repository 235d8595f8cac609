import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from embedscore.backends import batch_plans
from embedscore.backends.batch_plans import TOKEN_BUDGET, plan_batches


@given(st.lists(st.integers(2, 512), max_size=200), st.integers(1, 8))
def test_batches_hold_every_text_once_within_the_budget(lengths, workers):
    plan = plan_batches(np.array(lengths, np.int64), workers)
    order = [index for batch in plan for index in batch]
    assert sorted(order) == list(range(len(lengths)))
    assert [lengths[index] for index in order] == sorted(lengths, reverse=True)
    for batch in plan:
        longest = lengths[batch[0]]
        assert sum(lengths[index] for index in batch) <= TOKEN_BUDGET + longest
        assert len(batch) * longest <= 3 * TOKEN_BUDGET + longest


def test_a_small_call_is_one_batch_and_a_larger_one_feeds_each_core():
    assert [batch.tolist() for batch in plan_batches(np.array([12, 30]), 8)] == [[1, 0]]
    assert [len(batch) for batch in plan_batches(np.full(16, 25), 4)] == [4, 4, 4, 4]


def test_only_a_tiny_encoder_gets_larger_batches(monkeypatch):
    monkeypatch.setattr(batch_plans, "_MOST_TOKENS", 2048)
    sizes = [(1024, 17), (384, 6), (128, 2), (768, 0)]
    assert [batch_plans.token_budget(*size) for size in sizes] == [320, 320, 1365, 2048]
