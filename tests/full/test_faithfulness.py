"""Faithfulness with its default model, on answers as models write them."""

import pytest

from embedscore import FaithfulnessScorer
from tests.support.support_bot import FALSE, SOUND

ONE = "Velotrin treats migraine. It is not safe for children."
OTHER = "Casparol treats fever. It is safe for children."
LONG = "\n\n".join(
    f"Town {number} had a mild and rather dry spring that year." for number in range(250)
)
RECORD = {"name": "Luigi's", "price": 12.5, "wifi": False, "hours": {"Monday": "17:00-21:00"}}
HOTEL = {"name": "Hotel Alba", "city": "Turin", "rooms": 40, "airport_shuttle": None}
HOTEL["amenities"] = {"pool": True, "gym": True, "sauna": False, "garden": True, "bar": False}


@pytest.fixture(scope="module")
def scorer():
    return FaithfulnessScorer()


@pytest.mark.parametrize(
    ("source", "question", "true", "false"),
    [
        (f"{LONG}\n\nThe fee is 250. It is paid yearly.", "", "The fee is 250.", "The fee is 25."),
        ([ONE, OTHER], "", "Casparol is safe for children.", "Velotrin is safe for children."),
        (f"{ONE} {OTHER}", "", "Casparol is safe for children.", "Velotrin is safe for children."),
        (
            ["Velotrin treats migraine.", OTHER],
            "",
            "Casparol is safe.",
            "Velotrin is safe for children.",
        ),
        ([ONE, OTHER], "", "## Casparol\n- Safe for children", "## Velotrin\n- Safe for children"),
        (
            [ONE, OTHER],
            "",
            "## Uses\nVelotrin treats migraine [1].",
            f"## Velotrin: safe for children\n{OTHER}",
        ),
        (
            ["The Aster X2 costs $899.", "The Aster X3 costs $1,299. It has no Thunderbolt."],
            "",
            "### Aster X2\n- **Price:** $899\n\n### Aster X3\n- **Price:** $1,299",
            "### Aster X2\n- **Price:** $1,299\n\n### Aster X3\n- **Price:** $899",
        ),
        ([ONE, OTHER], "", OTHER, "Velotrin treats migraine. It is safe for children."),
        ([ONE, OTHER], "Is Velotrin safe for children?", "No.", "Yes"),
        (
            "The bridge opened in 1998. The tunnel opened in 2004.",
            "When did the bridge open?",
            "1998",
            "2004",
        ),
        (
            "The fee is approx. 250 euros. Lunch is 25 euros.",
            "",
            "The fee is about 250 euros.",
            "The fee is approx. 25 euros.",
        ),
        (RECORD, "", "Luigi's opens at 5 pm on Monday.", "Luigi's has WiFi."),
        (
            HOTEL,
            "",
            "Hotel Alba in Turin has a pool, a gym and a garden, but no sauna.",
            "Hotel Alba in Turin has a pool, a gym, a sauna and a garden.",
        ),
        (HOTEL, "", "Hotel Alba has 40 rooms.", "Hotel Alba has 40 rooms and no airport shuttle."),
        (
            [{"name": "Vega", "in_stock": True}, {"name": "Lyra", "in_stock": False}],
            "",
            "Vega is in stock, and Lyra is not in stock.",
            "Vega and Lyra are in stock.",
        ),
        (
            [{"city": "Oslo", "temp_c": 3}, {"city": "Rome", "temp_c": 19}],
            "",
            "It is 3 degrees in Oslo.",
            "It is 19 degrees in Oslo.",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_true_passes_and_the_false_does_not(scorer, source, question, true, false):
    scores = scorer.score([true, false], [source] * 2, [question] * 2)
    assert scores.weakest[1] < 0.5 < scores.weakest[0]


def test_contradicted_is_told_from_unsupported(scorer):
    [claims] = scorer.score(
        ["Velotrin is safe for children. Velotrin is cheap."], [[OTHER, ONE]]
    ).claims
    assert [(each.verdict, each.passage) for each in claims] == [
        ("contradicted", 1),
        ("unsupported", 1),
    ]


@pytest.mark.parametrize(("kinds", "is_sound", "most"), [(FALSE, False, 0.05), (SOUND, True, 0.1)])
def test_a_support_bots_answers(kinds, is_sound, most):
    answers, questions, sources = zip(
        *(case for its in kinds.values() for case in its), strict=True
    )
    weakest = FaithfulnessScorer().score(answers, sources, questions).weakest
    assert ((weakest > 0.5) != is_sound).mean() <= most
