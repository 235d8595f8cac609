"""When a request is tried again, and how long after."""

import re
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import tenacity

T = TypeVar("T")
_TRANSIENT = (408, 425, 429, 500, 502, 503, 504, 529)
_LONGEST_WAIT = 600  # seconds; a server that asks for more is not waited for
# About 0.2 s, 0.4 s and so on, up to 8.
_BACKOFF = tenacity.wait_exponential(0.125, 4) + tenacity.wait_random_exponential(0.125, 4)
# Rate limits are counted by the minute, and five of these waits outlast one.
_RATE_BACKOFF = tenacity.wait_exponential(2, 60)


@dataclass(eq=False)
class AttemptError(Exception):
    """One try has failed."""

    problem: str
    is_transient: bool = True
    asked_wait: float | None = None
    is_rate_limit: bool = False
    reply: Any = None  # the server's JSON, if it sent any
    status: int | None = None
    tries: int = 1  # with this one

    def __str__(self) -> str:
        return self.problem + (f" ({self.tries} tries)" if self.tries > 1 else "")


def refusal(problem: str, status: int, headers: Any, reply: Any = None) -> AttemptError:
    """The failure that an answer with this status and these headers stands for."""
    wait = _asked_wait(headers)
    is_transient = status in _TRANSIENT and (wait or 0) < _LONGEST_WAIT
    return AttemptError(
        problem, is_transient, wait, is_rate_limit=status == 429, reply=reply, status=status
    )


def with_retries(attempt: Callable[[], T], retries: int, stop: threading.Event | None = None) -> T:
    """Call `attempt` until it raises no transient AttemptError. Setting `stop` ends any wait."""

    def sleep(seconds: float) -> None:
        if (stop or threading.Event()).wait(seconds):
            raise AttemptError("was not asked again, as the run was stopped")

    return tenacity.Retrying(sleep=sleep, **_policy(retries))(attempt)


async def with_retries_async(attempt: Callable[[], Awaitable[T]], retries: int) -> T:
    return await tenacity.AsyncRetrying(**_policy(retries))(attempt)


def _policy(retries: int) -> dict[str, Any]:
    def count_tries(state: tenacity.RetryCallState) -> None:
        error = state.outcome and state.outcome.exception()
        if isinstance(error, AttemptError):
            error.tries = state.attempt_number

    return {
        "retry": tenacity.retry_if_exception(lambda error: getattr(error, "is_transient", False)),
        "stop": tenacity.stop_after_attempt(retries + 1),
        "wait": _wait,
        "after": count_tries,
        "reraise": True,
    }


def _wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, AttemptError)
    if error.asked_wait is None and error.is_rate_limit:
        return _RATE_BACKOFF(state) + _BACKOFF(state)
    return (error.asked_wait or 0) + _BACKOFF(state)


def _asked_wait(headers: Any) -> float | None:
    """Retry-After gives seconds or a date. The Hub gives the seconds in RateLimit instead."""
    reset = re.search(r"\bt=(\d+)", headers.get("RateLimit", ""))
    given = headers.get("Retry-After") or (reset[1] if reset else "")
    with suppress(ValueError):
        return max(0.0, float(given))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(given).timestamp() - time.time())
    return None
