"""Reads a rating out of a language model's reply."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from embedscore.text.chat_templates import without_reasoning

LOWEST = 1
HIGHEST = 5
_RATINGS = {str(rating): rating for rating in range(LOWEST, HIGHEST + 1)}
_NUMBER = r"(?<![\w.-])(?P<rating>[0-9](?:\.[0-9]+)?)(?:\s*(?:/|out of)\s*5)?"
_NOT_A_RANGE = r"(?![0-9]|[.,][0-9]|\s*(?:/|%|out of|to\s*[0-9]|[-–]\s*[0-9]|or\s*[0-9]))"
_MARKS = r"""[\s*_#`"'\[({]*"""
# A number opens the reply, and is not that of a step in a list or of things that it counts.
_OPENING = re.compile(
    rf"""{_MARKS}(?!1[.)] +\w){_NUMBER}{_NOT_A_RANGE}[*_`"'\])}}]*(?:[ \t]*(?:$|\n|[.,:;(\-–—]))"""
)
_NAMED = re.compile(
    r"(?:\b(?:rating|score|coherence|consistency|fluency|relevance)[*_\"]*(?:\s*\(1-5\))?[*_]*"
    r"\s*(?::|=|\bis:?|\bof\b)|\b(?:rate|give|score)\s+(?:it|this|the)\b[a-z ]{0,24}?)"
    rf"{_MARKS}(?:a\s)?{_NUMBER}{_NOT_A_RANGE}",
    re.IGNORECASE,
)


class Rating(NamedTuple):
    value: float
    place: int  # in the reply


def find_rating(reply: str) -> Rating | None:
    """None unless the reply plainly gives one rating on the scale. Any reasoning is passed over."""
    answer = without_reasoning(reply)
    matches = [*filter(None, [_OPENING.match(answer)]), *_NAMED.finditer(answer)]
    values = {float(match["rating"]) for match in matches}
    if len(values) != 1 or not LOWEST <= min(values) <= HIGHEST:
        return None
    return Rating(values.pop(), reply.rfind(answer) + matches[0].start("rating"))


def weighted_rating(tokens: Sequence[Any], said: float) -> float | None:
    """The mean over what the rating's token could have been, from OpenAI's `logprobs.content`."""
    try:
        texts = [token["token"] for token in tokens]
        rating = find_rating("".join(texts))
        if rating is None or rating.value != said:
            return None
        if not said.is_integer():
            return said
        ends = accumulate(map(len, texts))
        own = next(token for token, end in zip(tokens, ends, strict=True) if end > rating.place)
        if not own["top_logprobs"]:
            return None
        logs = {each["token"]: each["logprob"] for each in (own, *own["top_logprobs"])}
        shares = [
            (_RATINGS[digit], math.exp(logs[text]))
            for text in logs
            if (digit := text.strip(" \t\n*.▁Ġ")) in _RATINGS
        ]
        total = sum(share for _, share in shares)
        mean = sum(value * share for value, share in shares) / total
    except (LookupError, TypeError, AttributeError, ArithmeticError):
        return None
    return mean if math.isfinite(mean) else None
