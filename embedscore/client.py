"""A client for `embedscore serve`. It needs no extra."""

import asyncio
import json
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Self
from urllib.parse import urlencode

from embedscore.errors import EmbedScoreError, whole_number
from embedscore.metrics.base.metric import METRICS, metric_of
from embedscore.metrics.base.results import Scores
from embedscore.metrics.base.signatures import metric_in
from embedscore.remote.endpoint import Endpoint, RequestError
from embedscore.text.overflow import Place, TooLongError
from embedscore.text.rows import (
    CANDIDATE,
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
# Is set once the task that awaits a call has been cancelled.
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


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
        overflow: str | None = None,
    ) -> Scores:
        """Score each candidate as the server's metric does. A large call is sent in parts.

        Args:
            candidates: The generated texts.
            references: For each candidate a text, or a list of texts. For a metric that reads
                sources instead, these are its sources.
            questions, sources: For a metric that reads them.
            overflow: Replaces the server's rule for long texts.

        Returns:
            What a local scorer of the server's metric would.
        """
        given = {CANDIDATE: candidates, REFERENCE: references, QUESTION: questions, SOURCE: sources}
        columns = {
            column: list(ordered(texts, column.plural))
            for column, texts in given.items()
            if texts is not None or column == CANDIDATE
        }
        try:
            return self._remote.score(read_columns(columns), list(columns), overflow)
        except RequestError as error:
            name = error.reply.get("metric") if isinstance(error.reply, dict) else None
            metric = METRICS.get(name) if name else None
            needs_sources = metric and metric.reads == (CANDIDATE, SOURCE)
            if not needs_sources or SOURCE in columns or REFERENCE not in columns:
                raise
        columns[SOURCE] = columns.pop(REFERENCE)
        return self._remote.score(read_columns(columns), list(columns), overflow)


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
        concurrency: int = 64,
    ) -> None:
        self._client = Client(url, api_key=api_key, timeout=timeout, retries=retries, metric=metric)
        self._threads = ThreadPoolExecutor(whole_number("concurrency", concurrency, 1))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def score(
        self,
        candidates: Iterable[str],
        references: Texts | None = None,
        questions: Iterable[str] | None = None,
        *,
        sources: Texts | None = None,
        overflow: str | None = None,
    ) -> Scores:
        """As `Client.score`. Once cancelled, it sends no further part and tries nothing again."""
        cancelled = threading.Event()
        context = copy_context()
        context.run(_cancelled.set, cancelled)
        call = partial(
            self._client.score,
            candidates,
            references,
            questions,
            sources=sources,
            overflow=overflow,
        )
        try:
            return await asyncio.wrap_future(self._threads.submit(context.run, call))
        finally:
            cancelled.set()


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

    def score(self, rows: Sequence[Row], columns: Sequence[Column], overflow: str | None) -> Scores:
        results = []
        for start, stop in _parts(rows):
            try:
                results.append(self._request(rows[start:stop], columns, overflow))
            except TooLongError as error:
                raise error.after(start) from None
        if len({scores.signature for scores in results}) > 1:
            raise EmbedScoreError(
                f"{self._endpoint.shown} changed its settings during the call. Call again."
            )
        return metric_of(results[0]).join([(scores, slice(None)) for scores in results])

    def _request(
        self, rows: Sequence[Row], columns: Sequence[Column], overflow: str | None
    ) -> Scores:
        body = {**as_columns(rows, columns), **({"overflow": overflow} if overflow else {})}
        cancelled = _cancelled.get()
        if cancelled and cancelled.is_set():
            raise EmbedScoreError("The call was cancelled.")
        try:
            reply = self._endpoint.post(body, self._retries, cancelled)
            name = metric_in(reply["signature"])
            if self._metric not in (None, name):  # an older server ignores the choice
                raise EmbedScoreError(
                    f"The server runs {name}, and not {self._metric!r}. Set metric to match."
                )
            metric = METRICS.get(name)
            if metric is None:
                raise EmbedScoreError(
                    f"{self._endpoint.shown} scores by {name!r}, which this install does not "
                    "know. Upgrade embedscore."
                )
            scores = metric.result_from(reply, reply["signature"])
            if len(scores.empty) != len(rows):
                raise ValueError("another count")
        except RequestError as error:
            where = error.reply.get("too_long") if isinstance(error.reply, dict) else None
            if where:
                place = Place(where["row"], where["reference"], where.get("column", "reference"))
                raise place.too_long(where["problem"]) from None
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise EmbedScoreError(
                f"{self._endpoint.shown} does not answer as `embedscore serve` does. Check the URL."
            ) from error
        return scores


def _parts(rows: Sequence[Row]) -> Iterator[tuple[int, int]]:
    """Where each request starts and stops."""
    start = size = 0
    for index, row in enumerate(rows):
        its_size = len(json.dumps(row)) + row.indent
        if size + its_size > _REQUEST_BYTES and index > start:
            yield start, index
            start = index
            size = 0
        size += its_size
    yield start, len(rows)
