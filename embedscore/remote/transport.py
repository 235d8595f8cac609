"""Sends a request over a connection that is kept for the next one.

It uses the HTTP library's transports, and not its clients. So it follows no redirect, which would
take the key and the texts to a host that the user did not name, keeps no cookie and logs no URL.
"""

import asyncio
import atexit
import math
import ssl
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager
from functools import cache
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

import httpx2

from embedscore.remote.retries import AttemptError
from embedscore.support.forks import PerProcess

_LARGEST_REPLY = 256 << 20
# Callers bound their own concurrency. Many servers close an idle connection after 5 seconds.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=None, keepalive_expiry=4)
_pools: PerProcess[dict[object, Any]] = PerProcess(dict)  # by proxy, and by event loop


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytearray


class Post(NamedTuple):
    url: str
    headers: Mapping[str, str]
    data: bytes
    timeout: float
    may_use_proxy: bool

    def send(self) -> Reply:
        body = bytearray()
        deadline = time.monotonic() + (
            self.timeout or math.inf
        )  # a server may send white space for ever
        with _as_attempt():
            request, proxy = self._prepared()
            with closing(_pool(proxy).handle_request(request)) as response:
                for piece in response.iter_bytes():
                    _extend(body, piece, deadline)
        return Reply(response.status_code, response.headers, body)

    async def send_async(self) -> Reply:
        body = bytearray()
        deadline = time.monotonic() + (self.timeout or math.inf)
        with _as_attempt():
            request, proxy = self._prepared()
            pool = await _async_pool(proxy)
            async with aclosing(await pool.handle_async_request(request)) as response:
                async for piece in response.aiter_bytes():
                    _extend(body, piece, deadline)
        return Reply(response.status_code, response.headers, body)

    def _prepared(self) -> tuple[httpx2.Request, str | None]:
        """The request, and any proxy that the environment names for it."""
        request = httpx2.Request("POST", self.url, headers=self.headers, content=self.data)
        request.extensions["timeout"] = httpx2.Timeout(self.timeout).as_dict()
        proxy = getproxies().get(request.url.scheme) if self.may_use_proxy else None
        if not proxy or proxy_bypass(request.url.netloc.decode()):
            return request, None
        return request, proxy if "://" in proxy else f"http://{proxy}"


@atexit.register
def _close_pools() -> None:
    for pool in list(_pools.get().values()):
        if isinstance(pool, httpx2.HTTPTransport):
            pool.close()


def _pool(proxy: str | None) -> Any:
    pools = _pools.get()
    return pools.get(proxy) or pools.setdefault(proxy, httpx2.HTTPTransport(**_settings(proxy)))


async def _async_pool(proxy: str | None) -> Any:
    pools = _pools.get()
    key = proxy, asyncio.get_running_loop()
    if key not in pools:
        lifetime = _until_the_loop_ends(key, proxy)
        pools[key] = await anext(lifetime), lifetime
    return pools[key][0]


async def _until_the_loop_ends(key: object, proxy: str | None) -> AsyncIterator[object]:
    """An event loop closes its generators as it ends, so nobody else need close this pool."""
    async with httpx2.AsyncHTTPTransport(**_settings(proxy)) as pool:
        try:
            yield pool
        finally:
            _pools.get().pop(key, None)


@cache
def _settings(proxy: str | None) -> dict[str, Any]:
    return {"verify": ssl.create_default_context(), "limits": _LIMITS, "proxy": proxy}


@contextmanager
def _as_attempt() -> Iterator[None]:
    try:
        yield
    except (httpx2.TimeoutException, TimeoutError):
        raise AttemptError("gave no answer: timed out") from None
    except (httpx2.HTTPError, OSError) as error:
        raise AttemptError(f"gave no answer: {error}") from None
    except (httpx2.InvalidURL, ImportError, ValueError) as error:  # of the URL, or of the proxy
        raise AttemptError(f"cannot be asked: {error}", is_transient=False) from None


def _extend(body: bytearray, piece: bytes, deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError
    body += piece
    if len(body) > _LARGEST_REPLY:
        raise AttemptError(f"gave an answer of over {_LARGEST_REPLY >> 20} MB", is_transient=False)
