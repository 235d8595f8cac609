from hypothesis import given
from hypothesis import strategies as st

from embedscore.metrics.entailment.sentences import split_sentences
from embedscore.text.reader import Tokens


@given(st.text("ab 1.\n\"'!。😀", max_size=60), st.integers(1, 20))
def test_sentences_hold_every_letter_once_and_fit(text, most):
    found = list(split_sentences(text, lambda piece: Tokens(b"", len(piece)), most))
    assert all(
        text[each.start : each.end] == each.text and len(each.text) <= most for each in found
    )
    kept = "".join(each.text for each in found)
    assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))


def test_sentences_as_people_write_them():
    text = 'Dr. Lee paid $3.50. "I came. I saw." She left.\n\n1. Buy milk.\n2. Go home.'
    found = split_sentences(text, lambda piece: Tokens(b"", 1), 9)
    expected = 'Dr. Lee paid $3.50.|"I came.|I saw."|She left.|1. Buy milk.|2. Go home.'
    assert "|".join(each.text for each in found) == expected
