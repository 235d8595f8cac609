"""Tells whoever is watching how far a call or a job has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Advance = Callable[[float], object]
_watcher: ContextVar[Advance | None] = ContextVar("progress", default=None)


@contextmanager
def watching(advance: Advance) -> Iterator[None]:
    """In the block, `advance` is told how many more rows are done, from any worker thread."""
    token = _watcher.set(advance)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(rows: float) -> None:
    advance = _watcher.get()
    if advance:
        advance(rows)


@contextmanager
def scaled(factor: float) -> Iterator[None]:
    """In the block, each row that is reported counts as this many."""
    advance = _watcher.get()
    with watching(lambda rows: advance and advance(rows * factor)):
        yield


class Reporter:
    """This one is silent."""

    def tell(self, message: str) -> None:
        """News, as a sentence."""

    @contextmanager
    def progress(self, title: str, unit: str, total: int, done: int = 0) -> Iterator[Advance]:
        """Gives a function that any thread may call with how much more is done."""
        yield lambda _: None


SILENT = Reporter()
