"""Cuts a job into steps, each of which is saved before the next starts."""

import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Protocol

from embedscore.files.reading.records import Record

STEP_SECONDS = 10
_MOST_GROWTH = 8  # from the first step, since rows that were cheap may be followed by dear ones


class Pace(Protocol):
    def steps(self, records: Sequence[Record]) -> Iterator[Sequence[Record]]: ...


class ByRows:
    """For work that is done elsewhere, many rows at a time."""

    def __init__(self, rows: int) -> None:
        self._rows = rows

    def steps(self, records: Sequence[Record]) -> Iterator[Sequence[Record]]:
        return (records[at : at + self._rows] for at in range(0, len(records), self._rows))


class ByTime:
    """A step has as many characters as the last one's rate allows, and at least one row."""

    def __init__(self, first_characters: int) -> None:
        self._characters: float = first_characters
        self._most = _MOST_GROWTH * first_characters

    def steps(self, records: Sequence[Record]) -> Iterator[Sequence[Record]]:
        """Each must be scored before the next is asked for."""
        ends = list(accumulate((sum(map(len, each.row.texts)) + 1 for each in records), initial=0))
        start = 0
        while start < len(records):
            stop = max(start + 1, bisect_right(ends, ends[start] + self._characters) - 1)
            began = time.perf_counter()
            yield records[start:stop]
            rate = (ends[stop] - ends[start]) / (time.perf_counter() - began)
            self._characters = min(rate * STEP_SECONDS, self._most)
            start = stop
