"""Runs many entries through a back end."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from embedscore.backends.base import Backend, Floats, Held
from embedscore.engine import progress
from embedscore.support.threads import run_all
from embedscore.text.packed import Indices, Packed, offsets_of


class Batches:
    """Entries in the order that a back end wants them.

    `sizes` are what the entries cost, in tokens, if that is more than their lengths.
    """

    def __init__(
        self, backend: Backend[Any], entries: Packed, sizes: Indices | None = None
    ) -> None:
        plan = backend.plan(entries.lengths if sizes is None else sizes) if len(entries) else []
        self._threads = backend.placement.threads
        self._order = np.concatenate(plan) if plan else np.empty(0, np.int64)
        self._entries = entries.take(self._order)
        self._spans = list(pairwise(accumulate(map(len, plan), initial=0)))

    def fill(
        self, out: Held, rows: Indices, run: Callable[[Packed, Held], None], share: float
    ) -> Indices:
        """`run` writes each batch's part of `out`, in which each entry has so many `rows`.

        Gives the row at which each entry starts, and reports `share` rows of progress.
        """
        offsets = offsets_of(rows[self._order])
        ends = offsets.tolist()

        def work(span: tuple[int, int]) -> None:
            start, stop = span
            batch = self._entries.part(start, stop)
            run(batch, out[ends[start] : ends[stop]])
            progress.report(share * len(batch.ids) / len(self._entries.ids))

        run_all(work, self._spans, self._threads)
        if not self._spans:
            progress.report(share)
        starts = np.empty(len(rows), np.int64)
        starts[self._order] = offsets[:-1]
        return starts

    def numbers(self, run: Callable[[Packed], Floats], width: int, share: float) -> Floats:
        """The row that `run` gives each entry."""
        found = np.empty((len(self._order), width))
        ones = np.ones(len(found), np.int64)
        return found[self.fill(found, ones, lambda batch, out: np.copyto(out, run(batch)), share)]
