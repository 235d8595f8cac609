"""The shapes that servers give to log-probabilities."""

from math import log

import pytest

from embedscore.metrics.geval.logprobs import weighted_rating
from embedscore.metrics.geval.ratings import find_rating
from tests.support.judges import token

HALF = log(0.5)
FOUR_OR_TWO = token("4", _4=0.5, _2=0.5)


def listed(chosen, *choices):
    top = [{"token": text, "logprob": logprob} for text, logprob in choices]
    return {"content": [{"token": chosen, "logprob": HALF, "top_logprobs": top}]}


THREES = {
    "an end token": ("4", {"content": [FOUR_OR_TWO, token("<|im_end|>")]}),
    "an end token with a digit": ("4", {"content": [FOUR_OR_TWO, token("<0x0A>")]}),
    "steps first": (
        "1. Read.\nScore: 4",
        {"content": [token("1", _1=0.9, _2=0.1), token(". Read.\nScore: "), FOUR_OR_TWO]},
    ),
    "hidden reasoning": ("4", {"content": [token("5", _5=1), token("</think>"), FOUR_OR_TWO]}),
    "a scale after it": ("4/5", {"content": [FOUR_OR_TWO, token("/"), token("5", _5=1)]}),
    "JSON": ('{"rating":4}', {"content": [token('{"rating":'), FOUR_OR_TWO, token("}")]}),
    "spaces": (" 4", listed(" 4", (" 4", HALF), ("▁2", log(0.25)), ("Ġ2", log(0.25)))),
    "two alike": ("4", listed("4", ("4", HALF), ("2", log(0.25)), ("2", log(0.25)))),
    "the chosen one unlisted": ("4", listed("4", ("2", HALF))),
    "no chance": ("4", listed("4", ("4", HALF), ("2", HALF), ("5", None), ("1", -9999.0))),
    "other numbers": ("4", listed("4", ("4", HALF), ("2", HALF), ("10", HALF), ("-1", HALF))),
    "columns": (
        "4",
        {"tokens": ["4"], "token_logprobs": [HALF], "top_logprobs": [{"4": HALF, "2": HALF}]},
    ),
}


@pytest.mark.parametrize("shape", THREES)
def test_weighted(shape):
    reply, logprobs = THREES[shape]
    assert weighted_rating(logprobs, reply, find_rating(reply)) == pytest.approx(3)


@pytest.mark.parametrize(
    "logprobs",
    [None, {}, [], "4", {"content": None}, listed("4"), listed("5", ("5", 0)), {"content": [4]}],
)
def test_no_probabilities(logprobs):
    assert weighted_rating(logprobs, "4", find_rating("4")) is None
