"""News and progress, on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from embedscore.engine.progress import Advance, Reporter
from embedscore.errors import printable
from embedscore.files.writing.output import discard

_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {n:,.0f}/{total:,} {unit} [{elapsed}<{remaining}]"


class _Terminal(Reporter):
    def tell(self, message: str) -> None:
        try:
            print(printable(message), file=sys.stderr, flush=True)
        except OSError:  # nobody can be told, and the work is still good
            discard(sys.stderr)

    @contextmanager
    def progress(self, title: str, unit: str, total: int, done: int = 0) -> Iterator[Advance]:
        """Shown on a terminal, once the work has taken two seconds."""
        from tqdm import tqdm

        lock = threading.Lock()
        with tqdm(
            desc=printable(title),
            unit=unit,
            total=total,
            initial=done,
            bar_format=_LAYOUT,
            delay=2,
            leave=False,
            disable=None if total else True,
        ) as bar:

            def advance(more: float) -> None:
                with lock:
                    bar.update(min(more, total - bar.n))

            yield advance


TERMINAL = _Terminal()
