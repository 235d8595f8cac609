import pytest

from embedscore.metrics.geval.ratings import find_rating

FOURS = [
    *("4", " 4\n", "4.", "**4**", "4/5", "4 out of 5", "4 - good", "Rating: 4"),
    *("- Coherence (1-5): 4", '{"score": 4}', '{\n  "rating": 4\n}', "1 (worst) to 5 (best): 4"),
    "<think>2? Rating: 3?</think>\n4",
    "On a scale of 1 to 5, I would rate it a 4.",
    "1. Read the text.\n2. Check it.\nScore: 4",
]
NO_RATINGS = [
    *("", "I cannot say.", "0", "7", "10", "45", "4/10", "3-4", "-2", "2020", "4%", "3 or 4"),
    *("3 errors are there.", "It has 3 errors.", "1. Read the text.", "Rating: 2. Rating: 5"),
    *("<think>Rating: 4", "I cannot give it a 5, so 3.", "I would not rate it 5."),
    "1. **Grammar**:",
]


@pytest.mark.parametrize(
    ("reply", "rating"),
    [*((text, 4) for text in FOURS), ("3.5", 3.5), *((text, None) for text in NO_RATINGS)],
)
def test_finding_the_rating(reply, rating):
    found = find_rating(reply)
    assert (found and found.value) == rating
    assert found is None or reply[found.place] == str(rating)[0]


@pytest.mark.parametrize(
    ("reply", "rating"),
    [("4\n\nThe text is", 4), ('{"rating": 4', 4), ("1.", None), ("Grammar score: 2. Style", None)],
)
def test_a_reply_that_was_cut_off(reply, rating):
    found = find_rating(reply, is_cut=True)
    assert (found and found.value) == rating


@pytest.mark.parametrize("filler", ["*", " ", "(", "1 ", "score "])
def test_a_reply_of_any_length_ends(filler):
    """Were a pattern quadratic, this would take hours."""
    assert find_rating("score" + filler * 200_000) is None
