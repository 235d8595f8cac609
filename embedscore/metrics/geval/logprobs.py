"""The mean rating, weighted by the probabilities of what the rating's token could have been."""

import math
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from embedscore.metrics.geval.ratings import Rating

# A token such as <|im_end|> or <0x0A>, which a server may list and leave out of the reply.
_SPECIAL = re.compile(r"<[^<>\s]{1,60}>")
# A digit may share its token with punctuation, or with a tokenizer's marks for white space.
_ONE_RATING = re.compile(r"[^\w-]*[▁ĠĊ]*([1-5])[▁ĠĊ\W]*")
Choice = tuple[str, float | None]  # a token, and its log-probability; None stands for -infinity


class _Token(NamedTuple):
    chosen: Choice
    likeliest: list[Choice]


def weighted_rating(logprobs: Any, reply: str, rating: Rating) -> float | None:
    """None if `logprobs` has no probabilities for the rating that was found in the reply."""
    try:
        token = _token_of(list(_tokens(logprobs)), reply[rating.place :])
        if not (token and token.likeliest):
            return None
        if not rating.value.is_integer():
            return rating.value
        is_listed = any(text == token.chosen[0] for text, _ in token.likeliest)
        shares = [
            (int(found[1]), math.exp(logprob))
            for text, logprob in [*token.likeliest, *([] if is_listed else [token.chosen])]
            if logprob is not None and (found := _ONE_RATING.fullmatch(text))
        ]
        mean = sum(value * share for value, share in shares) / sum(share for _, share in shares)
    except (LookupError, TypeError, AttributeError, ArithmeticError, ValueError):
        return None
    return mean if math.isfinite(mean) else None


def _tokens(logprobs: Any) -> Iterator[_Token]:
    """From the chat API's `content`, or from the lists of the older completions API."""
    if logprobs.get("content"):
        for each in logprobs["content"]:
            yield _Token((each["token"], each.get("logprob")), _choices(each.get("top_logprobs")))
        return
    columns = logprobs["tokens"], logprobs["token_logprobs"], logprobs["top_logprobs"]
    for text, logprob, likeliest in zip(*columns, strict=True):
        yield _Token((text, logprob), _choices(likeliest))


def _choices(listed: Any) -> list[Choice]:
    """Two tokens may read alike, and then both count."""
    if isinstance(listed, dict):
        return list(listed.items())
    return [(each["token"], each.get("logprob")) for each in listed or ()]


def _token_of(tokens: list[_Token], ending: str) -> _Token | None:
    """The one that starts this ending of the reply.

    The tokens may also hold reasoning, end markers, and white space in another spelling. So only
    digits are matched, from the end.
    """
    texts = [token.chosen[0] for token in tokens]
    wanted = [digit for _, digit in _digits(ending)]
    found = _digits("".join(texts))[-len(wanted) :]
    if [digit for _, digit in found] != wanted:
        return None
    ends = accumulate(map(len, texts))
    return next(token for token, end in zip(tokens, ends, strict=True) if end > found[0][0])


def _digits(text: str) -> list[tuple[int, str]]:
    plain = _SPECIAL.sub(lambda found: " " * len(found[0]), text)
    return [(found.start(), found[0]) for found in re.finditer(r"\d", plain)]
