"""Has several requests under way at once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from embedscore.errors import warn
from embedscore.support.threads import settle

T = TypeVar("T")
_GRACE = 1.0  # seconds


def ask_each(
    ask: Callable[[Any], T], items: Iterable[Any], concurrency: int, stop: threading.Event
) -> list[T]:
    """After a failure or Ctrl-C, `stop` is set and no further request starts.

    Those under way are paid for, so they are waited for; but not past a second Ctrl-C, or for long
    after SIGTERM. Python would wait for a ThreadPoolExecutor's at exit, so these are daemons.
    """
    jobs: dict[Future[T], Any] = {Future(): item for item in items}
    waiting = deque(jobs)

    def work() -> None:
        with suppress(IndexError):  # none is left
            while not stop.is_set():
                future = waiting.popleft()
                settle(future, partial(ask, jobs[future]))
                if not future.cancelled() and future.exception():
                    return

    def finish(seconds: float | None) -> bool:
        stop.set()
        return not wait([each for each in jobs if not each.cancel()], seconds).not_done

    try:
        for _ in range(min(concurrency, len(jobs))):
            threading.Thread(target=work, name="embedscore-request", daemon=True).start()
        for future in wait(jobs, return_when=FIRST_EXCEPTION).done:
            future.result()
    except SystemExit:
        finish(_GRACE)
        raise
    except KeyboardInterrupt:
        if not finish(_GRACE):
            warn("Waiting for the requests that are under way. Ctrl-C again drops them.")
            finish(None)
        raise
    except Exception:
        finish(None)
        raise
    return [future.result() for future in jobs]
