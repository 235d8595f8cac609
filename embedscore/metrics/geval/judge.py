"""Ratings from a language model, through an OpenAI-compatible endpoint."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from embedscore.errors import EmbedScoreError, printable, warn
from embedscore.metrics.geval.fallbacks import BAD_REQUEST, NO_LOGPROBS, Negotiator
from embedscore.metrics.geval.logprobs import weighted_rating
from embedscore.metrics.geval.ratings import HIGHEST, LOWEST, Rating, find_rating
from embedscore.metrics.geval.response_cache import ResponseCache
from embedscore.remote.chat import FAILURES_TO_GIVE_UP, carried_error
from embedscore.remote.concurrency import ask_each
from embedscore.remote.endpoint import Endpoint, RequestError
from embedscore.support.checksums import digest
from embedscore.text.reasoning import without_reasoning

Messages = Sequence[Mapping[str, str]]
_SCHEMA = {
    "type": "object",
    "properties": {"rating": {"type": "integer", "enum": list(range(LOWEST, HIGHEST + 1))}},
    "required": ["rating"],
    "additionalProperties": False,
}
# Of the ways to constrain a reply, only this one is common to OpenAI and to the open servers.
_ONE_RATING = {
    "type": "json_schema",
    "json_schema": {"name": "rating", "strict": True, "schema": _SCHEMA},
}
_TRIVIAL_CHAT = [
    {"role": "system", "content": "Rate the text from 1 to 5."},
    {"role": "user", "content": "<candidate-0>\n3\n</candidate-0>"},
]
_MORE_TOKENS = (
    "Raise max_tokens (--max-tokens), or have the model reason less through extra_body "
    '(--extra-body), as with {"reasoning_effort": "low"}.'
)


class MeanRating(NamedTuple):
    rating: float | None
    is_sampled: bool = False
    error: Exception | None = None


class _NoRatingError(Exception):
    """The endpoint has answered, but not with a rating."""


class _EmptyReplyError(_NoRatingError):
    """As from a model that spends all its tokens on reasoning."""


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgeSettings:
    model: str
    endpoint: str
    samples: int
    max_tokens: int
    concurrency: int
    retries: int
    timeout: float
    answers: Path | None


class Judge:
    """Threads may share it. Only a row's own replies decide whether it is weighted or sampled."""

    def __init__(
        self, settings: JudgeSettings, key: str | None, method: str, extra_body: Mapping[str, Any]
    ) -> None:
        self._settings = settings
        self._method = method
        self._extra_body = extra_body
        self.endpoint = Endpoint(settings.endpoint, "/chat/completions", key, settings.timeout)
        self._cache = ResponseCache(settings.answers)
        self._negotiator = Negotiator()
        self._takes_requests = False  # whether the endpoint has ever answered one
        self._has_rated = False
        self._empty_replies = 0

    def rate(self, chats: Sequence[Messages], advance: Callable[[], object]) -> list[MeanRating]:
        """Raises EmbedScoreError once it is plain that no row will get a rating."""
        stop = threading.Event()
        errors: list[Exception | None] = []
        checking = threading.Lock()

        def one(chat: Messages) -> MeanRating:
            with checking:
                self._give_up_if_futile(errors, stop)
            try:
                judgement = self._rate(chat, stop)
                self._has_rated = True
            except (_NoRatingError, RequestError) as error:
                judgement = MeanRating(None, error=error)
                self._empty_replies += isinstance(error, _EmptyReplyError)
            errors.append(judgement.error)
            advance()
            return judgement

        try:
            return ask_each(one, chats, self._settings.concurrency, stop)
        except EmbedScoreError:
            self._empty_replies = 0  # only now, or the other threads would go on asking
            raise

    def _give_up_if_futile(self, errors: Sequence[Exception | None], stop: threading.Event) -> None:
        """`errors` has an entry for each row of the call so far."""
        if self._empty_replies >= FAILURES_TO_GIVE_UP and not self._has_rated:
            raise EmbedScoreError(f"The model's replies are empty. {_MORE_TOKENS}")
        if len(errors) < FAILURES_TO_GIVE_UP or not all(type(e) is RequestError for e in errors):
            return
        are_refused = all(getattr(error, "status", None) in BAD_REQUEST for error in errors)
        if not (are_refused and self._takes_other_texts(stop)):
            raise EmbedScoreError(f"Every request has failed. The first: {errors[0]}")

    def _takes_other_texts(self, stop: threading.Event) -> bool:
        """Tells rows that a filter refuses from settings that the endpoint refuses."""
        if not self._takes_requests:
            with suppress(RequestError):
                self._choices(_TRIVIAL_CHAT, {}, stop)
        return self._takes_requests

    def _rate(self, chat: Messages, stop: threading.Event) -> MeanRating:
        settings = self._settings
        name = self._name_in_cache(chat)
        known = None if self._method == "sampled" else self._cache.get(name)
        if known:
            return MeanRating(known[0])
        samples = [] if self._method == "weighted" else self._cache.get(f"{name} sampled") or []
        if not samples and self._method != "sampled":
            weighted = self._weighted(chat, stop)
            if weighted is not None:
                self._cache.add(name, [weighted])
                return MeanRating(weighted)
            if self._method == "weighted":
                raise _NoRatingError("The reply has no probabilities. Set method to 'sampled'.")
        # A 0 stands for a reply with no rating.
        while len(samples) < settings.samples:
            choices = self._sample(chat, settings.samples - len(samples), stop)
            ratings = list(map(_rating, choices))
            samples = [*samples, *(rating.value if rating else 0.0 for rating in ratings)]
            if samples.count(0) > settings.samples / 2:
                self._cache.add(f"{name} sampled", [])
                raise self._no_rating(choices[ratings.index(None)])
            self._cache.add(f"{name} sampled", samples)
        rated = list(filter(None, samples))
        if not rated:
            raise _NoRatingError("No sample has a rating.")
        return MeanRating(sum(rated) / len(rated), is_sampled=True)

    def _name_in_cache(self, chat: Messages) -> str:
        former = digest(
            [self._settings.model, chat]
        )  # as a stored answer with no endpoint is named
        if self._extra_body or not (
            self._cache.get(former) or self._cache.get(f"{former} sampled")
        ):
            return digest([self._settings.model, chat, self.endpoint.address, self._extra_body])
        warn(
            f"{self._settings.answers} has ratings from an earlier release, which misread some "
            "replies and did not note their endpoint. They are used. To ask anew, delete the file."
        )
        return former

    def _weighted(self, chat: Messages, stop: threading.Event) -> float | None:
        """None if the reply has no probabilities."""
        if self._negotiator.needs(NO_LOGPROBS):
            return None
        wanted = {"temperature": 0, "logprobs": True, "top_logprobs": 20}
        choice = self._choices(chat, wanted, stop)[0]
        rating = _rating(choice)
        if rating is None:
            raise self._no_rating(choice)
        return weighted_rating(choice.get("logprobs"), _text(choice), rating)

    def _sample(self, chat: Messages, count: int, stop: threading.Event) -> list[dict[str, Any]]:
        """At least one reply, and up to `count`."""
        wanted = {"temperature": 1, "n": count if count > 1 else None}
        return self._choices(chat, wanted, stop)[:count]

    def _choices(
        self, chat: Messages, wanted: Mapping[str, object], stop: threading.Event
    ) -> list[dict[str, Any]]:
        settings = self._settings
        usual = {"max_tokens": settings.max_tokens, "response_format": _ONE_RATING, **wanted}
        if "max_completion_tokens" in self._extra_body:
            del usual["max_tokens"]
        body = {**usual, **self._extra_body, "model": settings.model, "messages": chat}
        post = partial(
            self.endpoint.post, retries=settings.retries, stop=stop, carried_error=carried_error
        )
        reply = self._negotiator.ask(post, {k: v for k, v in body.items() if v is not None})
        choices = reply.get("choices") if isinstance(reply, dict) else None
        if not (choices and isinstance(choices, list) and all(type(c) is dict for c in choices)):
            shown = self.endpoint.quoted(str(reply), 200)
            raise RequestError(f"{self.endpoint.shown} gave no completion: {shown}")
        self._takes_requests = True
        return choices

    def _no_rating(self, choice: Mapping[str, Any]) -> _NoRatingError:
        text = _text(choice)
        if choice.get("finish_reason") == "content_filter":
            return _NoRatingError("The endpoint's content filter withheld the reply.")
        if not without_reasoning(text).strip():
            return _EmptyReplyError(f"The reply is empty. {_MORE_TOKENS}")
        shown = printable(self.endpoint.quoted(text, 80))
        advice = f" It was cut off. {_MORE_TOKENS}" if _is_cut(choice) else ""
        return _NoRatingError(f"The reply has no rating from 1 to 5: {shown!r}.{advice}")


def _rating(choice: Mapping[str, Any]) -> Rating | None:
    return find_rating(_text(choice), _is_cut(choice))


def _is_cut(choice: Mapping[str, Any]) -> bool:
    return choice.get("finish_reason") == "length"


def _text(choice: Mapping[str, Any]) -> str:
    match choice:
        case {"finish_reason": "content_filter"}:
            return ""
        case {"message": {"content": str(text)}}:
            return text
    return ""
