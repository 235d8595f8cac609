"""Runs jobs on several cores."""

import atexit
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import islice, takewhile
from typing import TypeVar

Job = TypeVar("Job")
_is_wanted: ContextVar[Callable[[], bool]] = ContextVar("is_wanted", default=lambda: True)


class CancelledError(Exception):
    """Whoever asked for the work has left."""


class SafeThread(threading.Thread):
    """One that Ctrl-C cannot leave behind, nor make Python wait for.

    If Ctrl-C lands inside `start`, a thread may hang before it runs. So these are daemons, and at
    exit only their work is waited for: one that is inside ONNX Runtime would abort the process.
    """

    def __init__(self, work: Callable[[], object], name: str = "embedscore") -> None:
        super().__init__(target=work, name=name, daemon=True)
        self._working = threading.Lock()
        self._is_dismissed = False

    def run(self) -> None:
        with self._working:
            if not self._is_dismissed:
                super().run()

    def dismiss(self) -> None:
        """Wait for any work that it has begun. If it has not begun, it never will."""
        self._is_dismissed = True
        with self._working:
            pass


class WorkerThread(SafeThread):
    """A thread that `run_all` or `run_beside` started."""


@atexit.register
def _dismiss_all() -> None:
    for thread in threading.enumerate():
        if isinstance(thread, SafeThread):
            thread.dismiss()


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

    count = min(threads, len(jobs) if isinstance(jobs, Sized) else threads) - 1
    workers = [WorkerThread(partial(copy_context().run, drain)) for _ in range(count)]
    try:
        started = list(takewhile(_start, workers))
        drain()
        for worker in started:
            worker.join()
    except BaseException as failure:  # Ctrl-C
        failures.append(failure)
        for worker in workers:
            worker.dismiss()
        raise
    if failures:
        raise failures[0]


def run_beside(work: Callable[[], object], other: Callable[[], Job]) -> Job:
    """Do `work` on the calling thread, and give what `other` has made meanwhile on a second."""
    made: Future[Job] = Future()
    worker = WorkerThread(partial(copy_context().run, settle, made, other))
    try:
        is_started = _start(worker)
        work()
        return made.result() if is_started else other()
    finally:
        worker.dismiss()


def _start(thread: threading.Thread) -> bool:
    """False if no more threads can start. Then fewer do the work."""
    try:
        thread.start()
    except RuntimeError:
        return False
    return True


def settle(future: Future[Job], job: Callable[[], Job]) -> None:
    """Do the job, unless its future was cancelled."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)


def ending_signals() -> list[int]:
    """SIGTERM, and SIGHUP where the system has it and nohup has not switched it off."""
    hang_up = getattr(signal, "SIGHUP", None)
    is_heard = hang_up is not None and signal.getsignal(hang_up) != signal.SIG_IGN
    return [signal.SIGTERM, hang_up] if hang_up and is_heard else [signal.SIGTERM]
