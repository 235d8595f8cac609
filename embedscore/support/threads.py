"""Runs jobs on several cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from itertools import islice
from typing import TypeVar

Job = TypeVar("Job")
_is_wanted: ContextVar[Callable[[], bool]] = ContextVar("is_wanted", default=lambda: True)


class CancelledError(Exception):
    """Whoever asked for the work has left."""


class WorkerThread(threading.Thread):
    """A thread that `run_all` started."""


class FairSemaphore:
    """A semaphore that serves in order of arrival.

    With Python's, a thread that runs batch after batch takes it back before a waiter has woken.
    """

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._waiting: deque[threading.Event] = deque()

    def __enter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn = threading.Event()
            self._waiting.append(turn)
        try:
            turn.wait()
        except BaseException:  # Ctrl-C must not lose a turn
            with self._lock:
                if not turn.is_set():
                    self._waiting.remove(turn)
                    raise
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1


@contextmanager
def while_wanted(is_wanted: Callable[[], bool]) -> Iterator[None]:
    """In the block, `run_all` raises CancelledError in place of a job once this gives False."""
    token = _is_wanted.set(is_wanted)
    try:
        yield
    finally:
        _is_wanted.reset(token)


def check_cancelled() -> None:
    if not _is_wanted.get()():
        raise CancelledError


def run_all(work: Callable[[Job], object], jobs: Iterable[Job], threads: int) -> None:
    """Do every job, in order of starting, on the calling thread and `threads - 1` others.

    The threads last for one call. That costs about 0.1 ms, and leaves no pool to break in a
    forked child or at the interpreter's exit. The first failure stops the rest and is raised.
    """
    waiting = iter(jobs)
    taking = threading.Lock()
    failures: list[BaseException] = []

    def drain() -> None:
        try:
            while not failures:
                with taking:
                    taken = list(islice(waiting, 1))
                if not taken:
                    return
                check_cancelled()
                work(taken.pop())
        except BaseException as failure:  # Ctrl-C too: the other threads must stop
            failures.append(failure)

    workers = []
    with suppress(RuntimeError):  # no more threads can start, so fewer do the work
        for _ in range(min(threads, len(jobs) if isinstance(jobs, Sized) else threads) - 1):
            worker = WorkerThread(target=copy_context().run, args=[drain], name="embedscore")
            worker.start()
            workers.append(worker)
    drain()
    for worker in workers:
        worker.join()
    if failures:
        raise failures[0]


def run_beside(work: Callable[[], object], other: Callable[[], Job]) -> Job:
    """Do `work` on the calling thread, and give what `other` has made meanwhile on a second."""
    made: Future[Job] = Future()
    worker = WorkerThread(target=copy_context().run, args=[settle, made, other], name="embedscore")
    try:
        worker.start()
    except RuntimeError:  # no more threads can start
        work()
        return other()
    try:
        work()
    finally:
        worker.join()
    return made.result()


def settle(future: Future[Job], job: Callable[[], Job]) -> None:
    """Do the job, unless its future was cancelled."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
