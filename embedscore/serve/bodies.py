"""Reads a request's body within bounds on its size and its time, and writes a large answer."""

import asyncio
import json
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError

from embedscore.text.messages import without_surrogates

Body = TypeVar("Body", bound=BaseModel)
SECONDS_FOR_A_BODY = 60
# While others wait for its place, a body may pause this long, and must come this fast.
PAUSE = 1.0
_LEAST_RATE = 10**6  # bytes a second
_TOO_SLOW = "The body came too slowly for a busy server. Send it again."
_VALUES_AT_ONCE = 10_000


class Upload:
    """A body on its way in."""

    def __init__(self, request: Request, most: int) -> None:
        self.is_whole = False
        self._chunks = request.stream()
        self._most = most
        self._body = bytearray()
        # A body sent in chunks declares no size, and counts as the largest.
        is_chunked = "transfer-encoding" in request.headers
        self.size = most if is_chunked else int(request.headers.get("content-length", 0))
        self._check_size(self.size)

    async def read_start(self, size: int) -> None:
        """Read until the body ends or is past this size."""
        async with asyncio.timeout(SECONDS_FOR_A_BODY):
            while not self.is_whole and len(self._body) <= size:
                await self._read_chunk()

    async def read_rest(self, is_in_the_way: Callable[[], bool]) -> bytes:
        began = time.monotonic()
        async with asyncio.timeout(SECONDS_FOR_A_BODY):
            while not self.is_whole:
                due = min(time.monotonic(), began + len(self._body) / _LEAST_RATE) + PAUSE
                reading = asyncio.ensure_future(self._read_chunk())
                try:
                    while not reading.done():
                        if is_in_the_way() and time.monotonic() > due:
                            raise HTTPException(408, _TOO_SLOW)
                        await asyncio.wait([reading], timeout=PAUSE / 10)
                    reading.result()
                finally:
                    reading.cancel()
        return bytes(self._body.removeprefix(b"\xef\xbb\xbf"))

    async def _read_chunk(self) -> None:
        chunk = await anext(self._chunks, None)
        if chunk is None:
            self.is_whole = True
            self.size = len(self._body)
        else:
            self._body += chunk
            self._check_size(len(self._body))

    def _check_size(self, size: int) -> None:
        if size > self._most:
            raise HTTPException(
                413, f"The body is over {self._most:,} bytes. Send fewer pairs a request."
            )


def parse_leniently(kind: type[Body], data: bytes) -> Body:
    """Broken characters become U+FFFD, so that one cut completion does not fail its request."""
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        if error.errors(include_input=False)[0]["type"] != "json_invalid":
            raise
        try:
            text = json.dumps(json.loads(data.decode(errors="replace")), ensure_ascii=False)
        except (ValueError, RecursionError):
            raise error from None
    return kind.model_validate_json(without_surrogates(text))


def as_json(value: object) -> str:
    """Long lists go in pieces, between which other threads get their turns."""
    if isinstance(value, Mapping):
        items = (f"{json.dumps(key)}:{as_json(part)}" for key, part in value.items())
        return f"{{{','.join(items)}}}"
    if not isinstance(value, list):
        return json.dumps(value)
    starts = range(0, len(value), _VALUES_AT_ONCE)
    pieces = (value[start : start + _VALUES_AT_ONCE] for start in starts)
    texts = (json.dumps(piece, allow_nan=False, separators=(",", ":"))[1:-1] for piece in pieces)
    return f"[{','.join(texts)}]"
