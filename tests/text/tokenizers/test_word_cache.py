"""Reading word by word gives the tokens of reading whole."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embedscore import BERTScorer
from embedscore.text.tokenizers import word_cache
from tests.support.checkpoints import WORDS
from tests.support.helpers import sentences

PIECES = [*WORDS, *"   \t\n\x1c\x85\xa0\u2003\u3000\u0301~.'", "'s", "12", "é", "<mask>", "[SEP]"]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
NONE = np.empty(0, np.int32)


@cache
def reader_of(folder, tokenizer):
    return BERTScorer(folder, layer=0, tokenizer=tokenizer)._core.model.reader


@pytest.mark.parametrize("tokenizer", ["slow", "fast"])
@pytest.mark.parametrize("family", ["bert", "roberta", "mpnet"])
@settings(max_examples=100)
@given(st.lists(texts, max_size=8), st.sampled_from(["", "it is: ", " "]))
def test_the_tokens_are_the_same(checkpoints, family, tokenizer, some, prompt):
    reader = reader_of(checkpoints[family], tokenizer)
    found = reader.read_plain([*some, "the cat sat"], prompt)
    assert found["the cat sat"]
    for text, key in found.items():
        assert key in (b"", reader.read(prompt + text).key)


def by_letters(calls=None):
    """Its ids are the letters' code points, but for the special "!"."""

    def tokenize(text):
        if calls is not None:
            calls.append(text)
        if "?" in text:
            raise KeyboardInterrupt
        return list(map(ord, text.replace(" ", "")))

    reader = word_cache.WordCache(tokenize, " ", {ord("!")})
    return lambda *some, room=99: [
        "".join(map(chr, ids)) for ids in reader.read(some, NONE, NONE, room, threads=2)
    ]


def test_each_word_is_tokenised_once_and_new_ones_together():
    calls = []
    read = by_letters(calls)
    assert read("a b a", "b cd") == ["aba", "bcd"]
    assert read("cd e~f a g") == ["cde~fag"]
    assert calls[1:] == [" a ~ b ~ cd", " g", " e~f"]


def test_blank_long_and_special_texts_are_left_empty():
    assert by_letters()("a b", " ", "a b c", "a!", "d", room=2) == ["ab", "", "", "", "d"]


def test_an_interruption_leaves_no_word_without_its_ids():
    read = by_letters()
    with pytest.raises(KeyboardInterrupt):
        read("a b", "?")
    assert read("c b a") == ["cba"]


def test_a_full_table_starts_over_under_many_threads(monkeypatch):
    monkeypatch.setattr(word_cache, "MOST_WORDS", 64)
    read = by_letters()
    groups = [[*sentences(1 + seed % 40, seed), "é" * 30 * seed] for seed in range(200)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda group: read(*group, room=9999), groups))
    assert found == [[text.replace(" ", "") for text in group] for group in groups]
