"""Posts JSON, and tries again where that may help."""

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from embedscore.errors import EmbedScoreError, describe
from embedscore.remote.redaction import without_any_part
from embedscore.remote.retries import AttemptError, refusal, with_retries, with_retries_async

if TYPE_CHECKING:
    from embedscore.remote.transport import Post, Reply

_THIS_MACHINE = re.compile(r"localhost|127(\.\d+){3}|0\.0\.0\.0|::1")


class RequestError(EmbedScoreError):
    def __init__(self, message: str, reply: Any = None, status: int | None = None) -> None:
        super().__init__(message)
        self.reply = reply  # the server's JSON, if it sent any
        self.status = status

    @property
    def cause(self) -> str:
        """The message, without the URL that starts it."""
        return str(self).partition(" ")[2]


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

    @property
    def address(self) -> str:
        """What tells it from another endpoint."""
        return self.shown.partition("://")[2].removesuffix("/chat/completions")

    @property
    def origin(self) -> str:
        parts = urlsplit(self._url)
        return (
            f"{parts.scheme}://{self.host}:{parts.port or (443 if parts.scheme == 'https' else 80)}"
        )

    def with_query(self, **settings: str) -> "Endpoint":
        parts = urlsplit(self._url)
        query = urlencode(dict(parse_qsl(parts.query)) | settings)
        other = copy(self)
        vars(other)["_url"] = parts._replace(query=query).geturl()
        return other

    def quoted(self, text: str, most: int) -> str:
        """The start of what the endpoint wrote, for a message."""
        return without_any_part(text[: most + 100], self._key)[:most]

    def without_key(self, text: str) -> str:
        """For an answer that is kept, whose words must not change."""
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
        post = self._prepared(body)
        with self._named():
            return with_retries(lambda: self._read(post.send(), carried_error), retries, stop)

    async def post_async(self, body: object, retries: int) -> Any:
        async def attempt() -> Any:
            return self._read(await post.send_async(), lambda _: None)

        post = self._prepared(body)
        with self._named():
            return await with_retries_async(attempt, retries)

    def _prepared(self, body: object) -> "Post":
        from embedscore.remote.transport import Post  # its library is slow to load

        headers = {"Content-Type": "application/json", "User-Agent": "embedscore"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        return Post(self._url, headers, json.dumps(body).encode(), self._timeout, not self.is_local)

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except AttemptError as error:
            raise RequestError(
                f"{self.shown} {self.quoted(str(error), 600)}", error.reply, error.status
            ) from None

    def _read(self, reply: "Reply", carried_error: Callable[[Any], object]) -> Any:
        if not 200 <= reply.status < 300:
            raise self._refusal(reply)
        try:
            content = json.loads(reply.body)
        except (ValueError, RecursionError):
            raise AttemptError("gave an answer that is not JSON") from None
        error = carried_error(content)
        if not error:
            return content
        code = str(error.get("code")) if isinstance(error, dict) else ""
        status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else 500
        raise refusal(
            f"answered with an error: {self._cause(error, str(error))}", status, {}, content
        )

    def _refusal(self, reply: "Reply") -> AttemptError:
        text = self.without_key(reply.body[: 1 << 16].decode(errors="replace"))
        content = None
        with suppress(ValueError, RecursionError):
            content = json.loads(text)
        problem = f"answered HTTP {reply.status}: {self._cause(content, text)}"
        if reply.status == 401 and not self._key:
            problem += " No key was sent."
        failure = refusal(problem, reply.status, reply.headers, content)
        if "insufficient_quota" in text:  # OpenAI's 429 for an account with no credit
            failure.is_transient = False
        return failure

    def _cause(self, reply: Any, text: str) -> str:
        while isinstance(reply, dict):
            reply = next(
                (reply[key] for key in ("detail", "error", "message") if key in reply), None
            )
        return self.quoted(" ".join((reply if isinstance(reply, str) else text).split()), 400)
