"""News and progress, on standard error."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from embedscore.engine.progress import Advance, Reporter
from embedscore.errors import printable
from embedscore.files.writing.output import discard

LOG_SECONDS = 20
_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {n:,.0f}/{total:,} {unit} [{elapsed}<{remaining}]"


class _Terminal(Reporter):
    def tell(self, message: str) -> None:
        try:
            print(printable(message), file=sys.stderr, flush=True)
        except OSError:  # nobody can be told, and the work is still good
            discard(sys.stderr)

    @contextmanager
    def progress(self, title: str, unit: str, total: int, done: int = 0) -> Iterator[Advance]:
        """On a terminal a bar, once the work has taken two seconds. In a log, a line at times."""
        lock = threading.Lock()
        if sys.stderr is None or not sys.stderr.isatty():
            yield self._logging(title, unit, total, done, lock)
            return
        from tqdm import tqdm

        with tqdm(
            desc=printable(title),
            unit=unit,
            total=total,
            initial=done,
            bar_format=_LAYOUT,
            delay=2,
            leave=False,
            disable=not total,
        ) as bar:

            def advance(more: float) -> None:
                with lock:
                    bar.update(min(more, total - bar.n))

            yield advance

    def _logging(
        self, title: str, unit: str, total: int, done: float, lock: AbstractContextManager[object]
    ) -> Advance:
        last = time.monotonic()

        def advance(more: float) -> None:
            nonlocal done, last
            with lock:
                done += more
                if time.monotonic() - last >= LOG_SECONDS:
                    last = time.monotonic()
                    self.tell(f"{title}: {min(int(done), total):,} of {total:,} {unit}.")

        return advance


TERMINAL = _Terminal()
