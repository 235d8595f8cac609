"""Sends a request over a connection that is kept for the next one.

It follows no redirect, which would take the key and the texts to a host that the user did not name.
"""

import asyncio
import atexit
import logging
import math
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, NamedTuple

import httpx2

from embedscore.remote.retries import AttemptError
from embedscore.support.forks import PerProcess

_LARGEST_REPLY = 256 << 20
# Callers bound their own concurrency. Many servers close an idle connection after 5 seconds.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=4)
_clients: PerProcess[dict[object, Any]] = PerProcess(dict)  # by use of proxies, and by event loop
_is_sending = ContextVar("is_sending", default=False)
logging.getLogger("httpx2").addFilter(lambda _: not _is_sending.get())  # a URL may hold a key


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytearray


class Post(NamedTuple):
    url: str
    headers: Mapping[str, str]
    data: bytes
    timeout: float  # for the whole reply, since a server may send white space for ever
    may_use_proxy: bool

    def send(self) -> Reply:
        body = bytearray()
        deadline = time.monotonic() + (self.timeout or math.inf)
        with _as_attempt(), self._stream(_client(self.may_use_proxy)) as response:
            for piece in response.iter_bytes():
                _extend(body, piece, deadline)
        return Reply(response.status_code, response.headers, body)

    async def send_async(self) -> Reply:
        body = bytearray()
        deadline = time.monotonic() + (self.timeout or math.inf)
        with _as_attempt():
            async with self._stream(await _async_client(self.may_use_proxy)) as response:
                async for piece in response.aiter_bytes():
                    _extend(body, piece, deadline)
        return Reply(response.status_code, response.headers, body)

    def _stream(self, client: Any) -> Any:
        return client.stream(
            "POST", self.url, headers=self.headers, content=self.data, timeout=self.timeout
        )


@atexit.register
def _close_clients() -> None:
    for client in list(_clients.get().values()):
        if isinstance(client, httpx2.Client):
            client.close()


def _client(may_use_proxy: bool) -> Any:
    clients = _clients.get()
    if may_use_proxy not in clients:
        clients.setdefault(may_use_proxy, httpx2.Client(**_settings(may_use_proxy)))
    return clients[may_use_proxy]


async def _async_client(may_use_proxy: bool) -> Any:
    clients = _clients.get()
    key = may_use_proxy, asyncio.get_running_loop()
    if key not in clients:
        lifetime = _until_the_loop_ends(key, may_use_proxy)
        clients[key] = await anext(lifetime), lifetime
    return clients[key][0]


async def _until_the_loop_ends(key: object, may_use_proxy: bool) -> AsyncIterator[object]:
    """An event loop closes its generators as it ends, so nobody else need close this client."""
    async with httpx2.AsyncClient(**_settings(may_use_proxy)) as client:
        try:
            yield client
        finally:
            _clients.get().pop(key, None)


def _settings(may_use_proxy: bool) -> dict[str, Any]:
    return {
        "verify": httpx2.create_ssl_context(),
        "trust_env": may_use_proxy,
        "limits": _LIMITS,
        "cookies": CookieJar(DefaultCookiePolicy(allowed_domains=[])),
    }


@contextmanager
def _as_attempt() -> Iterator[None]:
    token = _is_sending.set(True)
    try:
        yield
    except (httpx2.TimeoutException, TimeoutError):
        raise AttemptError("gave no answer: timed out") from None
    except (httpx2.HTTPError, OSError) as error:
        raise AttemptError(f"gave no answer: {error}") from None
    except (httpx2.InvalidURL, ImportError, ValueError) as error:  # of the URL, or of the proxy
        raise AttemptError(f"cannot be asked: {error}", is_transient=False) from None
    finally:
        _is_sending.reset(token)


def _extend(body: bytearray, piece: bytes, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError
    body += piece
    if len(body) > _LARGEST_REPLY:
        raise AttemptError(f"gave an answer of over {_LARGEST_REPLY >> 20} MB", is_transient=False)
