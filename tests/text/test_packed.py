import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from embedscore.text.packed import Packed

texts = st.lists(st.integers(0, 99), max_size=5).map(lambda ids: np.array(ids, np.int32))


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=6), st.data())
def test_packed_pairs_keep_their_tokens_and_types(pairs, data):
    order = data.draw(st.lists(st.integers(0, len(pairs) - 1)))
    taken = Packed.of_pairs(pairs).take(order)
    chosen = [pairs[index] for index in order]
    assert [ids.tolist() for ids in taken] == [[*a, *b] for a, b in chosen]
    types = [[0] * len(a) + [1] * len(b) for a, b in chosen]
    assert [part.tolist() for part in taken.split(taken.types)] == types
    distinct = {(tuple(a), tuple(b)) for a, b in chosen}
    assert len(set(taken.keys())) == len(distinct)
