"""A client for `embedscore serve`. It needs no extra."""

import json
import os
from collections.abc import Iterable, Iterator
from typing import Any

from embedscore.errors import EmbedScoreError
from embedscore.metrics.chunks import TooLongError
from embedscore.metrics.pairs import Row, read_rows
from embedscore.metrics.results import Scores, from_columns, result_columns
from embedscore.web import Endpoint, RequestError

__all__ = ["Client"]
KEY_VARIABLE = "EMBEDSCORE_API_KEY"
_REQUEST_BYTES = 900_000  # under the smallest limit that a server can have


class Client:
    """Scores as a local scorer does, and may be shared by threads.

    Args:
        url: The server, such as "http://127.0.0.1:8000".
        api_key: By default, the variable EMBEDSCORE_API_KEY.
        timeout: Seconds to wait for one answer.
        retries: How often to try again after overload or a lost connection. The waits grow to
            about 8 seconds.
    """

    def __init__(
        self, url: str, *, api_key: str | None = None, timeout: float = 600, retries: int = 10
    ) -> None:
        key = os.environ.get(KEY_VARIABLE) if api_key is None else api_key
        self._endpoint, self._retries = Endpoint(url, "/v1/score", key, timeout), retries

    def score(
        self,
        candidates: Iterable[str],
        references: Iterable[str | Iterable[str]],
        *,
        overflow: str | None = None,
    ) -> Scores:
        """`overflow` replaces the server's rule for long texts. A large call is sent in parts."""
        columns: dict[str, list[Any]] = {}
        signatures, done = set(), 0
        for rows in _parts(read_rows(candidates, references)):
            scores = self._request(rows, overflow, done)
            for name, values in result_columns(scores).items():
                columns.setdefault(name, []).extend(values)
            signatures.add(scores.signature)
            done += len(rows)
        if len(signatures) > 1:
            raise EmbedScoreError(
                f"{self._endpoint.shown} changed its settings during the call. Call again."
            )
        return from_columns(columns, signatures.pop())

    def _request(self, rows: list[Row], overflow: str | None, done: int) -> Scores:
        body: dict[str, Any] = {"overflow": overflow} if overflow else {}
        body["candidates"] = [row.candidate for row in rows]
        body["references"] = [row.references for row in rows]
        try:
            reply = self._endpoint.post(body, self._retries)
            scores = from_columns(reply, reply["signature"])
            if len(scores.empty) != len(rows):
                raise ValueError("another count")
        except RequestError as error:
            if isinstance(error.reply, dict) and (where := error.reply.get("too_long")):
                raise TooLongError(
                    done + where["row"], where["reference"], where["problem"]
                ) from None
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise EmbedScoreError(
                f"{self._endpoint.shown} does not answer as `embedscore serve` does. Check the URL."
            ) from error
        return scores


def _parts(rows: list[Row]) -> Iterator[list[Row]]:
    start = size = 0
    for index, row in enumerate(rows):
        its_size = len(json.dumps(row))
        if size + its_size > _REQUEST_BYTES and index > start:
            yield rows[start:index]
            start, size = index, 0
        size += its_size
    yield rows[start:]
