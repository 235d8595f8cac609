"""A client for `embedscore serve`. It needs no extra."""

import asyncio
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, Self
from urllib.parse import urlencode
from weakref import WeakValueDictionary

from embedscore.errors import EmbedScoreError, describe, whole_number
from embedscore.metrics.base.metric import METRICS, Keywords, metric_of
from embedscore.metrics.base.results import Scores, indexed_as
from embedscore.metrics.base.signatures import metric_in
from embedscore.remote.endpoint import Endpoint, RequestError
from embedscore.text.overflow import Place
from embedscore.text.rows import (
    CANDIDATE,
    CHECKER,
    QUESTION,
    REFERENCE,
    SOURCE,
    Column,
    Row,
    Texts,
    as_columns,
    ordered,
    read_columns,
)

__all__ = ["AsyncClient", "Client"]
KEY_VARIABLE = "EMBEDSCORE_API_KEY"
_REQUEST_BYTES = 900_000  # under the smallest limit that a server can have
_CONCURRENCY = 64
_Columns = dict[Column, list[Any]]


class Client:
    """Scores as a local scorer does, and may be shared by threads.

    Args:
        url: The server, such as "http://127.0.0.1:8000".
        api_key: By default, the variable EMBEDSCORE_API_KEY.
        timeout: Seconds to wait for one answer.
        retries: How often to try again after overload or a lost connection. The waits grow to
            about 8 seconds.
        metric: Which of the server's metrics. By default, its first.
    """

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        timeout: float = 600,
        retries: int = 10,
        metric: str | None = None,
    ) -> None:
        self._remote = Remote(url, api_key, timeout, retries, metric)

    def score(
        self,
        candidates: Iterable[str],
        references: Texts | None = None,
        questions: Iterable[str] | None = None,
        *,
        sources: Texts | None = None,
        checkers: Iterable[str] | None = None,
        overflow: str | None = None,
        threshold: float | None = None,
        metric: str | None = None,
    ) -> Scores:
        """Score each candidate as the server's metric does. A large call is sent in parts.

        Args:
            candidates: The generated texts.
            references: For each candidate a text, or a list of texts. For a metric that reads
                sources instead, these are its sources.
            questions, sources, checkers: For a metric that reads them.
            overflow, threshold: Replace the server's rule for long texts, and for claims.
            metric: Replaces the client's choice among the server's metrics.

        Returns:
            What a local scorer of the server's metric would.
        """
        columns = _columns(candidates, references, questions, sources, checkers)
        settings = {"overflow": overflow, "threshold": threshold}
        remote = self._remote.for_metric(metric)
        try:
            return indexed_as(
                candidates, remote.score(read_columns(columns), list(columns), settings)
            )
        except RequestError as error:
            columns = _with_sources(columns, error)
        return indexed_as(candidates, remote.score(read_columns(columns), list(columns), settings))


class AsyncClient:
    """As `Client`, for `await`. It needs no closing, but may be used in `async with`.

    Args:
        url, api_key, timeout, retries, metric: As for `Client`.
        concurrency: The most requests at once. Further calls wait their turn.
    """

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        timeout: float = 600,
        retries: int = 10,
        metric: str | None = None,
        concurrency: int = _CONCURRENCY,
    ) -> None:
        self._remote = Remote(url, api_key, timeout, retries, metric)
        self._concurrency = whole_number("concurrency", concurrency, 1) or _CONCURRENCY
        self._semaphores: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """The connections belong to the event loop, and close with it."""

    async def score(
        self,
        candidates: Iterable[str],
        references: Texts | None = None,
        questions: Iterable[str] | None = None,
        *,
        sources: Texts | None = None,
        checkers: Iterable[str] | None = None,
        overflow: str | None = None,
        threshold: float | None = None,
        metric: str | None = None,
    ) -> Scores:
        """As `Client.score`. Cancelling it closes its connection, so the server drops the work."""
        columns = _columns(candidates, references, questions, sources, checkers)
        settings = {"overflow": overflow, "threshold": threshold}
        remote = self._remote.for_metric(metric)
        loop = asyncio.get_running_loop()
        async with self._semaphores.setdefault(loop, asyncio.Semaphore(self._concurrency)):
            try:
                return indexed_as(candidates, await remote.score_async(columns, settings))
            except RequestError as error:
                columns = _with_sources(columns, error)
            return indexed_as(candidates, await remote.score_async(columns, settings))


def _columns(*texts: Iterable[Any] | None) -> _Columns:
    return {
        column: list(ordered(given, column.plural))
        for column, given in zip(
            (CANDIDATE, REFERENCE, QUESTION, SOURCE, CHECKER), texts, strict=True
        )
        if given is not None or column == CANDIDATE
    }


def _with_sources(columns: _Columns, error: RequestError) -> _Columns:
    """The references as sources, if the server refused them for that. Otherwise it raises."""
    name = error.reply.get("metric") if isinstance(error.reply, dict) else None
    metric = METRICS.get(name) if name else None
    needs_sources = metric and metric.reads == (CANDIDATE, SOURCE)
    if not needs_sources or SOURCE in columns or REFERENCE not in columns:
        raise error
    return {SOURCE if column == REFERENCE else column: texts for column, texts in columns.items()}


class Remote:
    """A server, as a scorer of checked rows. Not public."""

    def __init__(
        self, url: str, key: str | None, timeout: float, retries: int, metric: str | None = None
    ) -> None:
        key = os.environ.get(KEY_VARIABLE) if key is None else key
        query = urlencode({"metric": metric}) if metric else ""
        self._endpoint = Endpoint(url, "/v1/score", key, timeout, query)
        self._metric = metric
        self._retries = retries

    def for_metric(self, metric: str | None) -> "Remote":
        if metric in (None, self._metric):
            return self
        if not isinstance(metric, str) or "," in metric:
            raise EmbedScoreError(f"metric is {describe(metric)}. Name one for each call.")
        other = copy(self)
        vars(other).update(_metric=metric, _endpoint=self._endpoint.with_query(metric=metric))
        return other

    def score(self, rows: Sequence[Row], columns: Sequence[Column], settings: Keywords) -> Scores:
        results = []
        for part, body in _requests(rows, columns, settings):
            with self._explaining(part):
                results.append(self._read(self._endpoint.post(body, self._retries), part))
        return self._joined(results)

    async def score_async(self, columns: _Columns, settings: Keywords) -> Scores:
        results = []
        for part, body in _requests(read_columns(columns), list(columns), settings):
            with self._explaining(part):
                reply = await self._endpoint.post_async(body, self._retries)
                results.append(self._read(reply, part))
        return self._joined(results)

    def _read(self, reply: Any, part: range) -> Scores:
        name = metric_in(reply["signature"])
        metric = METRICS.get(name)
        if metric is None:
            raise EmbedScoreError(
                f"{self._endpoint.shown} scores by {name!r}, which this install does not "
                "know. Upgrade embedscore."
            )
        scores = metric.result_from(reply, reply["signature"])
        if len(scores.empty) != len(part):
            raise ValueError("another count")
        return scores

    @contextmanager
    def _explaining(self, part: range) -> Iterator[None]:
        """Turns what goes wrong with one request into what a local scorer would raise."""
        try:
            yield
        except RequestError as error:
            where = error.reply.get("too_long") if isinstance(error.reply, dict) else None
            if where:
                place = Place(where["row"], where["reference"], where["column"])
                raise place.too_long(where["problem"]).after(part.start) from None
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise EmbedScoreError(
                f"{self._endpoint.shown} does not answer as `embedscore serve` does. Check the URL."
            ) from error

    def _joined(self, results: Sequence[Scores]) -> Scores:
        if len({scores.signature for scores in results}) > 1:
            raise EmbedScoreError(
                f"{self._endpoint.shown} changed its settings during the call. Call again."
            )
        return metric_of(results[0]).join([(scores, slice(None)) for scores in results])


def _requests(
    rows: Sequence[Row], columns: Sequence[Column], settings: Keywords
) -> Iterator[tuple[range, dict[str, Any]]]:
    """Each request's rows, and its body."""
    settings = {name: value for name, value in settings.items() if value is not None}
    for part in _parts(rows):
        yield part, {**as_columns(rows[part.start : part.stop], columns), **settings}


def _parts(rows: Sequence[Row]) -> Iterator[range]:
    start = size = 0
    for index, row in enumerate(rows):
        its_size = len(json.dumps(row)) + row.indent
        if size + its_size > _REQUEST_BYTES and index > start:
            yield range(start, index)
            start = index
            size = 0
        size += its_size
    yield range(start, len(rows))
