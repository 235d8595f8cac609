"""Merges concurrent calls into shared batches, for rewards and for the server."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

from embedscore.support.forks import PerProcess
from embedscore.support.threads import CancelledError, SafeThread, while_wanted
from embedscore.text.overflow import TooLongError
from embedscore.text.rows import Row

Result = TypeVar("Result")
_SMALL_CALL = 16_000  # characters


class Scoring(NamedTuple, Generic[Result]):
    """What a merger needs to know of a metric."""

    score: Callable[[Sequence[Row]], Result]
    join: Callable[[Sequence[tuple[Result, slice]]], Result]  # takes these rows of each result
    step_characters: int


@dataclass(slots=True)
class _Call(Generic[Result]):
    rows: Sequence[Row]
    done: int = 0
    parts: list[tuple[Result, slice]] = field(default_factory=list)
    future: Future[Result] = field(default_factory=Future)  # pending, so it can be cancelled


class Merger(Generic[Result]):
    """Calls that arrive while a step runs share the next one. A lone call starts at once.

    Small and large calls have a lane each. The lanes take turns on the cores batch by batch, so
    even one huge text does not hold up a small call.
    """

    def __init__(self, scoring: Scoring[Result]) -> None:
        self.scoring = scoring
        self._lanes = PerProcess(lambda: (_Lane(scoring), _Lane(scoring)))

    def submit(self, rows: Sequence[Row]) -> Future[Result]:
        """Cancel the future to drop the call, after the batch that is running."""
        call: _Call[Result] = _Call(rows)
        small, large = self._lanes.get()
        is_large = any(size > _SMALL_CALL for size in accumulate(map(_size, rows)))
        lane = large if is_large else small
        lane.add(call)
        return call.future


class _Lane(Generic[Result]):
    """Its thread lasts only while there is work, so nothing is left to stop at exit."""

    def __init__(self, scoring: Scoring[Result]) -> None:
        self._scoring = scoring
        self._waiting: deque[_Call[Result]] = deque()
        self._lock = threading.Lock()
        self._is_running = False

    def add(self, call: _Call[Result]) -> None:
        with self._lock:
            if not self._is_running:
                SafeThread(self._work, "embedscore-merge").start()
                self._is_running = True
            self._waiting.append(call)

    def _work(self) -> None:
        while step := self._take():
            try:
                self._run(step)
            except BaseException as error:  # no caller may be left waiting
                for call, _ in step:
                    _fail(call, error)
            with self._lock:  # to the back, so that large calls take turns
                self._waiting.extend(call for call, _ in step if not call.future.done())

    def _take(self) -> list[tuple[_Call[Result], Sequence[Row]]]:
        step = []
        room = self._scoring.step_characters
        with self._lock:
            while self._waiting and room > 0:
                call = self._waiting.popleft()
                if call.future.done():
                    continue
                stop = call.done
                while stop < len(call.rows) and room > 0:
                    room -= _size(call.rows[stop])
                    stop += 1
                step.append((call, call.rows[call.done : stop]))
            self._is_running = bool(step)
        return step

    def _run(self, step: list[tuple[_Call[Result], Sequence[Row]]]) -> None:
        sizes = [(call.future, sum(map(_size, part))) for call, part in step]

        def is_wanted() -> bool:
            """Starting over pays only once most of the step is for callers who have left."""
            return sum(-size if future.cancelled() else size for future, size in sizes) >= 0

        try:
            with while_wanted(is_wanted):
                result = self._scoring.score([row for _, part in step for row in part])
        except CancelledError:
            return  # the calls that are left wait again
        except BaseException as error:  # a library's panic is no Exception
            if len(step) == 1:
                _fail(step[0][0], error)
            else:  # find the call that is at fault
                self._run(step[: len(step) // 2])
                self._run(step[len(step) // 2 :])
            return
        start = 0
        for call, part in step:
            call.parts.append((result, slice(start, start + len(part))))
            call.done += len(part)
            start += len(part)
            if call.done == len(call.rows):
                with suppress(InvalidStateError):  # it was cancelled meanwhile
                    call.future.set_result(self._scoring.join(call.parts))


def _fail(call: _Call[Result], error: BaseException) -> None:
    if not isinstance(error, Exception):  # it would end an event loop, and pass every handler
        cause, error = error, RuntimeError(f"Scoring failed: {error!r}")
        error.__cause__ = cause
    if isinstance(error, TooLongError):
        error = error.after(call.done)
    with suppress(InvalidStateError):
        call.future.set_exception(error)


def _size(row: Row) -> int:
    return sum(len(text) + 10 for text in row.texts)
