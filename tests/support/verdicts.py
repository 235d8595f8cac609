"""Tables of answers for the checkers. They are model-written and model-labelled."""

import pytest

from embedscore.metrics.correctness.verifier import verify


def rows(reference, right=(), wrong=(), unsure=(), question=""):
    """`unsure` are those that must be left to the model."""
    verdicts = {True: right, False: wrong, None: unsure}
    return [
        pytest.param(text, reference, question, verdict, id=f"{reference[-12:]} | {text[-40:]}")
        for verdict, texts in verdicts.items()
        for text in texts
    ]


def table(*groups):
    """A test of every row."""

    @pytest.mark.parametrize(
        ("candidate", "reference", "question", "expected"), [row for each in groups for row in each]
    )
    def test(candidate, reference, question, expected):
        verdict = verify(candidate, reference, question)
        assert verdict.is_right is expected, verdict

    return test
