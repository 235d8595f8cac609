"""Posts JSON, and tries again where that may help."""

import json
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import HTTPError
from urllib.parse import urlsplit

from embedscore.errors import EmbedScoreError, describe
from embedscore.remote.retries import TryError, refusal, with_retries

_THIS_MACHINE = re.compile(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1")
_LARGEST_REPLY = 256 << 20


class RequestError(EmbedScoreError):
    def __init__(self, message: str, reply: Any = None, status: int | None = None) -> None:
        super().__init__(message)
        self.reply = reply  # the server's JSON, if it sent any
        self.status = status


class _StayPut(request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        """A redirect would take the key and the texts to a host that the user did not name."""


class Endpoint:
    def __init__(
        self, url: object, path: str, key: str | None, timeout: float, query: str = ""
    ) -> None:
        """`path` is added to the URL, unless that already ends with it. So is `query`."""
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
        self._url = parts._replace(query="&".join(filter(None, [parts.query, query]))).geturl()
        self._timeout = timeout
        self.shown = parts._replace(query="").geturl()
        self.host = str(parts.hostname)
        self.is_local = bool(_THIS_MACHINE.fullmatch(self.host))
        proxies = request.ProxyHandler({} if self.is_local else None)
        self._opener = request.build_opener(_StayPut, proxies)

    def without_key(self, text: str) -> str:
        # A key of a few letters is a placeholder for a local server, and may be a word.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def post(
        self,
        body: object,
        retries: int,
        stop: threading.Event | None = None,
        carried_error: Callable[[Any], object] = lambda _: None,
    ) -> Any:
        """The reply's JSON.

        Setting `stop` ends any wait for another try. `carried_error` finds a fault in a reply
        whose status was 200.
        """
        data = json.dumps(body).encode()

        def attempt() -> Any:
            reply = self._try(data)
            error = carried_error(reply)
            if not error:
                return reply
            code = str(error.get("code")) if isinstance(error, dict) else ""
            status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else 500
            problem = f"answered with an error: {_cause(error, str(error))}"
            raise refusal(problem, status, {}, reply)

        try:
            return with_retries(attempt, retries, stop)
        except TryError as error:
            message = self.without_key(f"{self.shown} {error}")
            raise RequestError(message, error.reply, error.status) from None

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
            raise TryError(f"gave no answer: {getattr(error, 'reason', error)}") from None
        except (ValueError, RecursionError):
            raise TryError("gave an answer that is not JSON") from None

    def _refusal(self, error: HTTPError) -> TryError:
        text = ""
        reply = None
        with error, suppress(OSError, HTTPException, ValueError, RecursionError):
            text = self.without_key(error.read(1 << 16).decode(errors="replace"))
            reply = json.loads(text)
        problem = f"answered HTTP {error.code}: {_cause(reply, text)}"
        failure = refusal(problem, error.code, error.headers, reply)
        if "insufficient_quota" in text:  # OpenAI's 429 for an account with no credit
            failure.may_pass = False
        return failure


def _cause(reply: Any, text: str) -> str:
    while isinstance(reply, dict):
        reply = next((reply[key] for key in ("detail", "error", "message") if key in reply), None)
    return " ".join((reply if isinstance(reply, str) else text).split())[:400]
