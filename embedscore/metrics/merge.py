"""Merges concurrent calls into shared batches, for rewards and for the server."""

import threading
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from embedscore.engine.forks import PerProcess
from embedscore.errors import EmbedScoreError
from embedscore.metrics.bertscore import BERTScorer
from embedscore.metrics.chunks import TooLongError
from embedscore.metrics.pairs import Row
from embedscore.metrics.results import Scores, from_columns, result_columns
from embedscore.metrics.scorers import Scorer

# Sizes are in characters. A step is about one chunk of the scorer's.
_SMALL_CALL = 16_000
_STEP_A_CORE = 16_000
_STEP_ON_GPU = 200_000
FIXED_IDF = (
    "IDF from each call's references would make a score depend on its batch. Give idf a table "
    "from `embedscore idf`, or a corpus."
)


def _size(row: Row) -> int:
    return sum(len(text) + 10 for text in (row.candidate, *row.references))


class _Call:
    def __init__(self, rows: list[Row]) -> None:
        self.rows, self.done = rows, 0
        self.columns: dict[str, list[Any]] = {}
        self.future: Future[Scores] = Future()  # stays pending, so that it can be cancelled


class Merger:
    """Calls that arrive while a step runs share the next one. A lone call starts at once.

    Small and large calls have a lane each. The lanes take turns on the cores batch by batch, so
    even one huge text does not hold up a small call.
    """

    def __init__(self, scorer: Scorer) -> None:
        if isinstance(scorer, BERTScorer) and scorer._idf_from_call:
            raise EmbedScoreError(FIXED_IDF)
        self.scorer = scorer
        self._lanes = PerProcess(lambda: (_Lane(scorer), _Lane(scorer)))

    def submit(self, rows: list[Row]) -> Future[Scores]:
        """Cancel the future to drop what has not been started."""
        call = _Call(rows)
        self._lanes.get()[sum(map(_size, rows)) > _SMALL_CALL].add(call)
        return call.future


class _Lane:
    """Its thread lasts only while there is work, so nothing is left to stop at exit."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, encoder = scorer, scorer._model.encoder
        self._budget = _STEP_ON_GPU if encoder.is_bucketed else _STEP_A_CORE * encoder.threads
        self._waiting: deque[_Call] = deque()
        self._lock = threading.Lock()
        self._is_running = False

    def add(self, call: _Call) -> None:
        with self._lock:
            if not self._is_running:
                threading.Thread(target=self._work, name="embedscore-merge").start()
                self._is_running = True
            self._waiting.append(call)

    def _work(self) -> None:
        while step := self._take():
            self._run(step)
            with self._lock:  # to the back, so that large calls take turns
                self._waiting.extend(call for call, _ in step if not call.future.done())

    def _take(self) -> list[tuple[_Call, list[Row]]]:
        step, room = [], self._budget
        with self._lock:
            while self._waiting and room > 0:
                call = self._waiting.popleft()
                stop = call.done
                while stop < len(call.rows) and room > 0 and not call.future.done():
                    room -= _size(call.rows[stop])
                    stop += 1
                if not call.future.done():
                    step.append((call, call.rows[call.done : stop]))
            self._is_running = bool(step)
        return step

    def _run(self, step: list[tuple[_Call, list[Row]]]) -> None:
        rows = [row for _, part in step for row in part]
        try:
            scores = self._scorer.score([r.candidate for r in rows], [r.references for r in rows])
        except Exception as error:
            if len(step) > 1:  # find the call that is at fault
                self._run(step[: len(step) // 2])
                self._run(step[len(step) // 2 :])
                return
            call = step[0][0]
            if isinstance(error, TooLongError):
                error = TooLongError(call.done + error.row, error.reference, error.problem)
            with suppress(InvalidStateError):  # it was cancelled meanwhile
                call.future.set_exception(error)
            return
        columns, start = result_columns(scores), 0
        for call, part in step:
            for name, values in columns.items():
                call.columns.setdefault(name, []).extend(values[start : start + len(part)])
            start, call.done = start + len(part), call.done + len(part)
            if call.done == len(call.rows):
                with suppress(InvalidStateError):
                    call.future.set_result(from_columns(call.columns, scores.signature))
