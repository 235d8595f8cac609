import pytest

from embedscore.metrics.entailment.passages import joined, read_passage, with_context
from embedscore.metrics.entailment.premises import about_the_same
from tests.support.inference import split

OTHER = "Casparol treats fever. It is safe for children."


def usable(claim, *passages):
    source = [read_passage(text, split) for text in passages]
    return joined(about_the_same(claim, source), source)


@pytest.mark.parametrize(
    "passages",
    [
        ["Velotrin treats migraine.", OTHER],
        [f"Velotrin treats migraine. {OTHER}"],
        [f"{OTHER}\n\nVelotrin treats migraine."],
        ["Velotrin treats migraine. Casparol treats fever. The drug is safe for children."],
        [
            "Doctors give Velotrin for migraine.",
            "A new drug treats fever. It is safe for children.",
        ],
        ['{"text": "Velotrin treats migraine."}', f'{{"text": "{OTHER}"}}'],
    ],
)
def test_a_pronoun_is_kept_from_another_subject(passages):
    assert "safe" not in usable("Velotrin is safe for children.", *passages)


def test_and_comes_with_its_own():
    assert "safe" in usable("Casparol is safe for children.", "Velotrin treats migraine.", OTHER)
    source = [read_passage("Casparol treats fever. It is cheap. It is safe.", split)]
    assert (
        joined(with_context([(0, 2)], source), source, " … ")
        == "Casparol treats fever. … It is safe."
    )
