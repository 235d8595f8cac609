import pytest

from embedscore import Claim
from embedscore.analysis.explanation.claims_view import Claims, claim_lines, claims_card
from embedscore.analysis.reports.page import page


def claim(text, evidence, verdict):
    return Claim(
        text=text, start=0, end=1, support=0.1, evidence=evidence, verdict=verdict, passage=1
    )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            ("The fee is 25 euros [1].", "The fee is 250 euros.", "contradicted"),
            ["is «25» euros [1]", "«250»"],
        ),
        (("It is safe.", "It is not safe.", "contradicted"), ["contradicted", "is «not» safe"]),
        (
            ("However, the fee is paid yearly.", "The fee is 5.", "unsupported"),
            ["not in the sources", "However, the fee is «paid yearly»"],
        ),
    ],
)
def test_the_words_that_matter_are_marked(given, expected):
    shown = claim_lines(Claims([claim(*given)], "How much?"), colour=False)
    assert all(each in shown for each in [*expected, "How much?", "in source 2"])


def test_the_page_keeps_text_as_text():
    row = Claims([claim("<b>25</b> euros.", "<i>250</i> euros.", "contradicted")], "<u>How much?")
    html = page("", {"": [claims_card("", "", row)]}, "", has_legend=False)
    assert "<mark>25</mark>" in html and "&lt;u&gt;How much?" in html and "<b>25" not in html
