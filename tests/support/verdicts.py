"""Tables of answers for the checkers. They are model-written and model-labelled."""

import pytest

from embedscore.metrics.correctness.verifier import verify


def rows(reference, right=(), wrong=(), unsure=(), question="", doubted=(), plain=()):
    """`unsure` are left to the model. The `doubted` are right only if it dismisses their closing
    text, and the `plain` are right without it."""
    verdicts = {True: right, False: wrong, None: unsure, "doubted": doubted, "plain": plain}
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
        if isinstance(expected, str):
            assert verdict.is_right and bool(verdict.doubts) == (expected == "doubted"), verdict
        else:
            assert verdict.is_right is expected, verdict

    return test
