"""Asks an endpoint with the best settings that it takes, and learns which those are."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from embedscore.remote.endpoint import RequestError

Body = Mapping[str, Any]
BAD_REQUEST = (400, 403, 413, 422)
_SERVER_FAULT = 500


class Fallback(NamedTuple):
    """What to send in place of one setting of a request."""

    setting: str
    complaint: str  # a pattern for the words of an endpoint that refuses the setting
    instead: Callable[[Body], Body] = lambda _: {}
    may_go_unnamed: bool = False  # whether some endpoints refuse it and do not say so

    def applied(self, body: Body) -> Body:
        if self.setting not in body:
            return body
        others = {name: value for name, value in body.items() if name != self.setting}
        return {name: v for name, v in {**others, **self.instead(body)}.items() if v is not None}


NO_LOGPROBS = Fallback("logprobs", "logprob", lambda _: {"top_logprobs": None})
NO_SCHEMA = Fallback(
    "response_format", "response.format|schema|structured|grammar", may_go_unnamed=True
)
_FALLBACKS = (
    Fallback(
        "max_tokens",
        "max_completion_tokens",
        lambda body: {"max_completion_tokens": body["max_tokens"]},
    ),
    Fallback("top_logprobs", "logprob", lambda _: {"top_logprobs": 5}),
    NO_LOGPROBS,
    Fallback("temperature", "temperature"),
    # A wrong guess at the first costs only more requests, so it is tried first.
    Fallback("n", r"\bn\b", may_go_unnamed=True),
    NO_SCHEMA,
)


class Negotiator:
    """Threads may share it.

    A content filter or a long text also gets a 400. So a fallback is kept for later requests only
    once it has cured a refusal that named its setting, or two that named none.
    """

    def __init__(self) -> None:
        self._evidence: Counter[Fallback] = Counter()
        self._accepted: set[str] = set()  # the settings of any request that was answered

    def needs(self, fallback: Fallback) -> bool:
        return self._evidence[fallback] >= 2

    def ask(self, post: Callable[[Body], Any], body: Body) -> Any:
        used = [each for each in _FALLBACKS if self.needs(each)]
        for fallback in used:
            body = fallback.applied(body)
        evidence: Counter[Fallback] = Counter()
        while True:
            try:
                reply = post(body)
                if NO_SCHEMA.setting not in body or not _is_only_white_space(reply):
                    break
                evidence[NO_SCHEMA] = 1
                body = NO_SCHEMA.applied(body)
            except RequestError as error:
                left = [each for each in _FALLBACKS if each.setting in body and each not in used]
                named = [f for f in left if re.search(f.complaint, error.cause, re.IGNORECASE)]
                guessed = [f for f in left if f.may_go_unnamed and f.setting not in self._accepted]
                if error.status == _SERVER_FAULT:  # llama-cpp-python's answer to a JSON schema
                    named, guessed = (
                        [f for f in its if f is NO_SCHEMA] for its in (named, guessed)
                    )
                if error.status not in (*BAD_REQUEST, _SERVER_FAULT) or not (named or guessed):
                    raise
                fallback = (named or guessed)[0]
                evidence[fallback] = 2 if named else 1
                used.append(fallback)
                body = fallback.applied(body)
        self._evidence.update(evidence)
        self._accepted.update(body)
        return reply


def _is_only_white_space(reply: Any) -> bool:
    """A schema allows any amount of it, and under vLLM a model may write it to the limit."""
    match reply:
        case {"choices": [{"finish_reason": "length", "message": {"content": str(text)}}, *_]}:
            return bool(
                re.fullmatch(r'\s*(?:\{\s*(?:"\w+"\s*:?)?)?', text.strip()) and text[-2:].isspace()
            )
    return False
