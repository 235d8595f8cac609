"""Ratings from a language model, through an OpenAI-compatible endpoint."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from embedscore.errors import EmbedScoreError, printable
from embedscore.metrics.geval.ratings import find_rating, weighted_rating
from embedscore.metrics.geval.response_cache import ResponseCache
from embedscore.remote.chat import FAILURES_TO_GIVE_UP, ask_each, carried_error
from embedscore.remote.endpoint import Endpoint, RequestError
from embedscore.support.checksums import digest

Messages = Sequence[Mapping[str, str]]
# What a request asks for. An endpoint that refuses one by name gets the next.
_WAYS = [{"logprobs": True, "top_logprobs": count} for count in (20, 5)]
_BAD_REQUEST = (400, 403, 422)


class Judgement(NamedTuple):
    rating: float | None
    error: str = ""
    is_unanswered: bool = False  # the request itself failed


class _NoRatingError(Exception):
    pass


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
    """Threads may share it. It learns what the endpoint lacks, and stops asking for that."""

    def __init__(self, settings: JudgeSettings, key: str | None) -> None:
        self._settings = settings
        self.endpoint = Endpoint(settings.endpoint, "/chat/completions", key, settings.timeout)
        self._cache = ResponseCache(settings.answers)
        self._way = 0  # past the last, ratings are sampled
        self._most_at_once = settings.samples
        self._length_key = "max_tokens"

    def rate(self, chats: Sequence[Messages], advance: Callable[[], object]) -> list[Judgement]:
        """Raises EmbedScoreError if the first requests all fail."""
        stop = threading.Event()
        outcomes: list[Judgement] = []

        def one(chat: Messages) -> Judgement:
            if len(outcomes) >= FAILURES_TO_GIVE_UP and all(
                each.is_unanswered for each in outcomes
            ):
                raise EmbedScoreError(f"Every request has failed. The first: {outcomes[0].error}")
            try:
                judgement = Judgement(self._rate(chat, stop))
            except _NoRatingError as error:
                judgement = Judgement(None, str(error))
            except RequestError as error:
                judgement = Judgement(None, str(error), is_unanswered=True)
            outcomes.append(judgement)
            advance()
            return judgement

        return ask_each(one, chats, self._settings.concurrency, stop)

    def _rate(self, chat: Messages, stop: threading.Event) -> float:
        settings = self._settings
        name = digest([settings.model, chat])
        known = self._cache.get(name)
        if known:
            return known[0]
        samples = list(self._cache.get(f"{name} sampled") or ())
        weighted = None if samples else self._weighted(chat, stop)
        if weighted is not None:
            self._cache.add(name, [weighted])
            return weighted
        # A 0 stands for a reply with no rating.
        while len(samples) < settings.samples:
            replies = self._sample(chat, settings.samples - len(samples), stop)
            ratings = [find_rating(text) for text in replies]
            samples += [rating.value if rating else 0.0 for rating in ratings]
            if samples.count(0) > settings.samples / 2:
                self._cache.add(f"{name} sampled", [])
                raise self._no_rating(replies[ratings.index(None)])
            self._cache.add(f"{name} sampled", list(samples))
        rated = list(filter(None, samples))
        if not rated:
            raise _NoRatingError("No sample has a rating.")
        return sum(rated) / len(rated)

    def _weighted(self, chat: Messages, stop: threading.Event) -> float | None:
        """None if the endpoint gives no probabilities."""
        while (way := self._way) < len(_WAYS):
            try:
                choice = self._choices(chat, {"temperature": 0, **_WAYS[way]}, stop)[0]
            except RequestError as error:
                if not _refuses(error, "logprobs", "temperature"):
                    raise
                self._way = max(self._way, way + 1)
                continue
            rating = find_rating(_text(choice))
            if rating is None:
                raise self._no_rating(_text(choice))
            given = choice.get("logprobs")
            tokens = given.get("content") if isinstance(given, dict) else None
            if not tokens:
                self._way = len(_WAYS)
            return weighted_rating(tokens or (), rating.value)
        return None

    def _sample(self, chat: Messages, wanted: int, stop: threading.Event) -> list[str]:
        count = min(wanted, self._most_at_once)
        try:
            choices = self._choices(chat, {"temperature": 1, "n": count}, stop)
        except RequestError as error:
            if count == 1 or error.status not in _BAD_REQUEST:
                raise
            self._most_at_once = 1
            return self._sample(chat, wanted, stop)
        return list(map(_text, choices[:wanted]))

    def _choices(
        self, chat: Messages, more: Mapping[str, object], stop: threading.Event
    ) -> list[dict[str, Any]]:
        settings = self._settings
        key = self._length_key
        body = {"model": settings.model, "messages": chat, key: settings.max_tokens, **more}
        try:
            reply = self.endpoint.post(body, settings.retries, stop, carried_error)
        except RequestError as error:
            if key != "max_tokens" or not _refuses(error, "max_completion_tokens"):
                raise
            self._length_key = "max_completion_tokens"
            return self._choices(chat, more, stop)
        choices = reply.get("choices") if isinstance(reply, dict) else None
        if not (choices and isinstance(choices, list) and all(type(c) is dict for c in choices)):
            shown = self.endpoint.without_key(str(reply))[:200]
            raise RequestError(f"{self.endpoint.shown} gave no completion: {shown}")
        return choices

    def _no_rating(self, text: str) -> _NoRatingError:
        shown = printable(self.endpoint.without_key(text), 80)
        return _NoRatingError(f"The reply has no rating from 1 to 5: {shown!r}.")


def _text(choice: Mapping[str, Any]) -> str:
    match choice:
        case {"finish_reason": "content_filter"}:
            return ""
        case {"message": {"content": str(text)}}:
            return text
    return ""


def _refuses(error: RequestError, *settings: str) -> bool:
    """Whether the endpoint's complaint names one of these."""
    return error.status in _BAD_REQUEST and any(name in str(error).lower() for name in settings)
