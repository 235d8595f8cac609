"""How a job tells its caller what it is doing."""

from collections.abc import Iterator
from contextlib import contextmanager

from embedscore.engine.progress import Advance


class Reporter:
    """This one is silent."""

    def tell(self, message: str) -> None:
        """News, as a sentence."""

    @contextmanager
    def progress(self, title: str, unit: str, total: int, done: int = 0) -> Iterator[Advance]:
        """Gives a function that any thread may call with how much more is done."""
        yield lambda _: None


SILENT = Reporter()
