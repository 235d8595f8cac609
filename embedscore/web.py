"""Posts JSON, and tries again where that may help."""

import json
import random
import threading
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import HTTPError
from urllib.parse import urlsplit

from embedscore.errors import EmbedScoreError, describe

_PASSING = (408, 425, 429, 500, 502, 503, 504, 529)
_LONGEST_WAIT = 600  # seconds; a server that asks for more is not waited for
_LARGEST_REPLY = 256 << 20


class RequestError(EmbedScoreError):
    def __init__(self, message: str, reply: Any = None) -> None:
        super().__init__(message)
        self.reply = reply  # the server's JSON, if it sent any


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
        self._url, self._timeout = parts.geturl(), timeout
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
        headers = {"Content-Type": "application/json", "User-Agent": "embedscore"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        prepared, tries = request.Request(self._url, json.dumps(body).encode(), headers), 0
        while True:
            wait, reply = min(0.25 * 2 ** min(tries, 6), 8) * random.uniform(0.5, 1), None
            try:
                with self._opener.open(prepared, timeout=self._timeout) as response:
                    return json.loads(response.read(_LARGEST_REPLY))
            except HTTPError as error:
                text = ""
                with error, suppress(OSError, HTTPException, ValueError):
                    text = self.without_key(error.read(1 << 16).decode(errors="replace"))
                    reply = json.loads(text)
                problem = f"answered HTTP {error.code}: {_cause(reply, text)}"
                wait += _seconds(error.headers.get("Retry-After"))
                may_pass = error.code in _PASSING and wait < _LONGEST_WAIT
            except (OSError, HTTPException) as error:
                problem, may_pass = f"gave no answer: {getattr(error, 'reason', error)}", True
            except ValueError:
                problem, may_pass = "gave an answer that is not JSON", True
            tries += 1
            if not may_pass or tries > retries or (stop or threading.Event()).wait(wait):
                count = f" ({tries} tries)" if tries > 1 else ""
                raise RequestError(self.without_key(f"{self.shown} {problem}{count}"), reply)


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
