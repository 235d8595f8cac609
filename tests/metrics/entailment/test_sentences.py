from itertools import cycle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embedscore.metrics.entailment.sentences import split_sentences, with_overlap
from embedscore.text.reader import Tokens
from tests.support.inference import split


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


@given(
    st.lists(st.sampled_from([" ", "\n", "\n\n", "\n\n\n  ", " \r\n\r\n"]), min_size=1, max_size=7)
)
@settings(max_examples=10)
def test_no_cut_drifts_in_a_long_text(gaps):
    sentences = [f"The fee in Zürich’s ward {number} is 250." for number in range(900)]
    text = "".join(each + gap for each, gap in zip(sentences, cycle(gaps)))
    assert [each.text for each in split(text)] == sentences


@pytest.mark.parametrize(
    "sentence",
    [
        "The fee is approx. 25 euros.",
        "It was sold to Acme Inc. for a dollar.",
        "Die Brücke wurde am 3. Mai eröffnet.",
        "Es kostet z. B. ca. 25 Euro.",
        "Le prix est d'env. 25 euros.",
        "Он живёт на ул. Ленина давно.",
    ],
)
def test_a_sentence_is_not_cut_in_two(sentence):
    assert [each.text for each in split(f"{sentence} {sentence}")] == [sentence] * 2


def test_the_parts_of_a_long_sentence_overlap():
    words = [f"w{number}" for number in range(200)]
    parts = with_overlap(list(split_sentences(" ".join(words), lambda p: Tokens(b"", len(p)), 300)))
    runs = (" ".join(words[at : at + 20]) for at in range(180))
    assert len(parts) > 2 and all(any(run in part for part in parts) for run in runs)


@pytest.mark.parametrize("space", "\u00a0\u2009\u3000")
def test_no_space_makes_the_splitter_panic(space, capfd):
    assert len(split(f"It has vitamin C{space}. Eat it.")) >= 1
    assert "panicked" not in capfd.readouterr().err
