"""Bounds the work on one answer by counting it, so that a score is the same on a busy machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_MOST_STEPS = 60_000  # each is about one operation on two numbers, or one character that is read
_left: ContextVar[list[int] | None] = ContextVar("steps_left", default=None)


class OverBudgetError(Exception):
    """An answer needs more work than any may have."""


@contextmanager
def one_budget() -> Iterator[None]:
    token = _left.set([_MOST_STEPS])
    try:
        yield
    finally:
        _left.reset(token)


def spend(steps: int) -> None:
    if left := _left.get():
        left[0] -= steps
        if left[0] < 0:
            raise OverBudgetError
