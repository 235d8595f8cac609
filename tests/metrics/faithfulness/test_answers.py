import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedscore.metrics.faithfulness.answers import read_answer
from tests.support.inference import split


def hypotheses(text, question=""):
    found = read_answer(text, question, split).assertions
    return [each.hypothesis for each in found if not each.is_label]


@pytest.mark.parametrize(
    "text",
    [
        "Tickets cost 5 euros [1]. Dogs go free [2][3].",
        "Tickets cost 5 euros.[1] Dogs go free.[^2]",
        "Tickets cost 5 euros (Passage 1). Dogs go free [source: 2].",
        "Tickets cost 5 euros【4:0†source】. Dogs go free [1](https://example.org/a).",
        "1. Tickets cost 5 euros.\n2) Dogs go free.",
        "• Tickets cost 5 euros.\n• Dogs go free.",
        "- Tickets cost 5 euros. Dogs go free.",
        "# Summary\r\n\r\nTickets cost **5 euros**.\r\n\r\n## Key points\r\n> Dogs go free.",
        "Sure! Here are 2 key facts:\n\n* Tickets cost 5 euros.\n* Dogs go free.\n\nThat is it!",
        "Tickets cost 5 euros. Dogs go free. I hope this helps! Let me know if you need more.",
        "Passage 1:\n\nTickets cost 5 euros.\n\nPassage 2: Dogs go free.",
        "Based on the given passages, Tickets cost 5 euros. However, Dogs go free.",
        "Tickets cost 5 euros. The sources do not say when it opens, but Dogs go free.",
        "Tickets cost 5 euros ([price list](https://example.org/?id=7)). Dogs go free.",
        "Tickets cost 5 euros.[^1] Dogs go free.[^2]\n\n[^1]: prices.pdf, p. 2\n[^2]: dogs.md",
        "Tickets cost 5 euros. Dogs go free.\n\nSources:\n- doc_1\n- https://example.org/a",
        '<p>Tickets cost <b>5 euros</b>.</p>\n<p><cite index="0-1">Dogs go free</cite>.</p>',
        "    Tickets cost 5 euros.\n\n```\nDogs go free.\n```",
    ],
)
def test_only_the_claims_are_left(text):
    assert hypotheses(text) == ["Tickets cost 5 euros.", "Dogs go free."]


@pytest.mark.parametrize(
    "text",
    [
        "## Velotrin cures cancer",
        "## Velotrin Cures Cancer",
        "**Velotrin cures cancer**",
        "Velotrin, which cures cancer, has these uses:\n- Migraine",
        "Velotrin cures cancer, and here are its other uses:\n- Migraine",
        "The sources do not give a price, but Velotrin cures cancer.",
        "The sources do not give a price and it cures cancer.",
        "I hope this helps, as Velotrin cures cancer.",
        "Did you know that Velotrin cures cancer?",
        "[1]: Velotrin 'cures cancer'",
        "Sources:\n- Velotrin cures cancer.pdf",
        "See the list ([Velotrin cures cancer](https://example.org)).",
        '<span title="Velotrin cures cancer">Velotrin</span>',
        "<!-- Velotrin cures cancer -->",
        "```Velotrin cures cancer\n```",
        "| a |\n|---|\n| b | Velotrin cures cancer |",
        "> " * 40 + "Velotrin cures cancer.",
    ],
)
def test_no_statement_can_hide(text):
    found = read_answer(text, "", split).assertions
    assert any("cures cancer" in each.hypothesis.lower() for each in found)


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("Velotrin treats migraine. It is safe.", "Velotrin is safe."),
        ("Mara Lind plays in goal. Her club won.", "Mara Lind's club won."),
        ("Mara Lind met Tom Berg. He won.", "He won."),
        ("Velotrin treats migraine. It is wise to rest.", "It is wise to rest."),
        ("Do not take it with:\n- alcohol\n- Aspirin", "Do not take it with: Aspirin"),
        ("## Velotrin\n- Safe for children", "Velotrin: Safe for children"),
        ("- Velotrin\n  - Safe for children", "Velotrin: Safe for children"),
        ("| Drug | Use |\n|-|-|\n| Velotrin | fever |", "Drug: Velotrin, Use: fever"),
        ("Edit these files:\n- setup.cfg", "Edit these files: setup.cfg"),
        ("The range is [1, 4].", "The range is [1, 4]."),
    ],
)
def test_a_claim_gets_its_context(text, last):
    assert hypotheses(text)[-1] == last


@pytest.mark.parametrize(
    ("question", "text", "hypothesis", "is_denied"),
    [
        ("Is Velotrin safe?", "Yes, it is.", "Velotrin is safe.", False),
        ("Does Velotrin treat fever?", "**No.**", "Velotrin treat fever.", True),
        ("When did it open?", "1998 [1]", "When did it open? 1998", False),
        ("When did it open?", "The bridge opened in 1998.", "The bridge opened in 1998.", False),
    ],
)
def test_a_bare_answer_gets_its_question(question, text, hypothesis, is_denied):
    [found] = read_answer(text, question, split).assertions
    assert (found.hypothesis, found.is_denied) == (hypothesis, is_denied)


@pytest.mark.parametrize(
    "text",
    [
        "The sources do not say.",
        "Unfortunately, the provided context doesn't mention the price.",
        "Unable to answer based on given passages.",
        "I don't know.",
        "Die Quellen enthalten keine Angaben dazu.",
        "资料中没有提到价格。",
    ],
)
def test_an_abstention_is_no_claim(text):
    assert read_answer(text, "", split)[:2] == ([], True)


_PIECES = [*"#>-*|`[]():.!? \n\r\t\0", "1. ", "It ", "Yes", "Paris ", "---", "```", "Passage 1"]


@given(
    st.lists(st.sampled_from(_PIECES), max_size=40).map("".join), st.sampled_from(["", "Is it?"])
)
def test_claims_lie_in_order_within_any_text(text, question):
    places = [at for each in read_answer(text, question, split).assertions for at in each[:2]]
    assert places == sorted(places) and all(0 <= at <= len(text) for at in places)
