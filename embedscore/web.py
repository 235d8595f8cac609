"""Posts JSON, and tries again where that may help."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import HTTPError
from urllib.parse import urlsplit

import tenacity

from embedscore.errors import EmbedScoreError, describe

_PASSING = (408, 425, 429, 500, 502, 503, 504, 529)
_LONGEST_WAIT = 600  # seconds; a server that asks for more is not waited for
_LARGEST_REPLY = 256 << 20


class RequestError(EmbedScoreError):
    def __init__(self, message: str, reply: Any = None) -> None:
        super().__init__(message)
        self.reply = reply  # the server's JSON, if it sent any


@dataclass
class _TryError(Exception):
    problem: str
    may_pass: bool = True
    retry_after: float = 0.0
    reply: Any = None


class _StayPut(request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        """A redirect would take the key and the texts to a host that the user did not name."""


class Endpoint:
    def __init__(self, url: object, path: str, key: str | None, timeout: float) -> None:
        """`path` is added to the URL, unless that already ends with it."""
        try:
            parts = urlsplit(url if isinstance(url, str) else "")
            is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_sound = False
        if not is_sound:
            raise EmbedScoreError(
                f"The URL must be like http://127.0.0.1:8000, not {describe(url)}."
            )
        if "@" in parts.netloc:
            raise EmbedScoreError("The URL holds a password. Give the key through the environment.")
        self._key = (key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise EmbedScoreError("The API key has characters that no key has. Copy it again.")
        parts = parts._replace(path=parts.path.rstrip("/").removesuffix(path) + path, fragment="")
        self._url = parts.geturl()
        self._timeout = timeout
        self.shown = parts._replace(query="").geturl()
        is_local = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self._opener = request.build_opener(
            _StayPut, request.ProxyHandler({} if is_local else None)
        )

    def without_key(self, text: str) -> str:
        # A key of a few letters is a placeholder for a local server, and may be a word.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def post(self, body: object, retries: int, stop: threading.Event | None = None) -> Any:
        """The reply's JSON. Setting `stop` ends any wait for another try."""
        retrying = _retrying(retries, stop or threading.Event())
        try:
            return retrying(self._try, json.dumps(body).encode())
        except _TryError as error:
            tries = retrying.statistics["attempt_number"]
            count = f" ({tries} tries)" if tries > 1 else ""
            message = self.without_key(f"{self.shown} {error.problem}{count}")
            raise RequestError(message, error.reply) from None

    def _try(self, data: bytes) -> Any:
        headers = {"Content-Type": "application/json", "User-Agent": "embedscore"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        prepared = request.Request(self._url, data, headers)
        try:
            with self._opener.open(prepared, timeout=self._timeout) as response:
                return json.loads(response.read(_LARGEST_REPLY))
        except HTTPError as error:
            raise self._refusal(error) from None
        except (OSError, HTTPException) as error:
            raise _TryError(f"gave no answer: {getattr(error, 'reason', error)}") from None
        except ValueError:
            raise _TryError("gave an answer that is not JSON") from None

    def _refusal(self, error: HTTPError) -> _TryError:
        text = ""
        reply = None
        with error, suppress(OSError, HTTPException, ValueError):
            text = self.without_key(error.read(1 << 16).decode(errors="replace"))
            reply = json.loads(text)
        seconds = _seconds(error.headers.get("Retry-After"))
        may_pass = error.code in _PASSING and seconds < _LONGEST_WAIT
        problem = f"answered HTTP {error.code}: {_cause(reply, text)}"
        return _TryError(problem, may_pass, seconds, reply)


def _retrying(retries: int, stop: threading.Event) -> tenacity.Retrying:
    """Waits as long as the server asks, and then for 0.25 s at most, 0.5 s, and so on up to 8."""
    backoff = tenacity.wait_exponential(0.125, max=4) + tenacity.wait_random_exponential(0.125, 4)

    def wait(state: tenacity.RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        assert isinstance(error, _TryError)
        return error.retry_after + backoff(state)

    def sleep(seconds: float) -> None:
        if stop.wait(seconds):
            raise _TryError("was not asked again, as the run was stopped")

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda e: isinstance(e, _TryError) and e.may_pass),
        stop=tenacity.stop_after_attempt(retries + 1),
        wait=wait,
        sleep=sleep,
        reraise=True,
    )


def _cause(reply: Any, text: str) -> str:
    while isinstance(reply, dict):
        reply = next((reply[key] for key in ("detail", "error", "message") if key in reply), None)
    return " ".join((reply if isinstance(reply, str) else text).split())[:400]


def _seconds(retry_after: str | None) -> float:
    """The header gives either seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(retry_after or 0))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(str(retry_after)).timestamp() - time.time())
    return 0.0
