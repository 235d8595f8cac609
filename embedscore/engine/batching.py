"""Runs many entries through a back end."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from embedscore.backends.base import Backend
from embedscore.engine import progress
from embedscore.parallel.workers import run_all
from embedscore.text.packed import Indices, Packed

T = TypeVar("T")


def in_batches(
    backend: Backend[Any],
    entries: Packed,
    run: Callable[[Packed], Iterable[T]],
    share: float,
    sizes: Indices | None = None,
) -> list[T]:
    """Each entry's result, from all allowed cores. Reports `share` rows of progress.

    `sizes` are what the entries cost, in tokens, if that is more than their lengths.
    """
    if not len(entries):
        progress.report(share)
        return []
    done: dict[int, T] = {}

    def work(indices: list[int]) -> None:
        batch = entries.take(indices)
        done.update(zip(indices, run(batch), strict=True))
        progress.report(share * len(batch.ids) / len(entries.ids))

    sizes = entries.lengths if sizes is None else sizes
    run_all(work, backend.plan(sizes.tolist()), backend.placement.threads)
    return [done[index] for index in range(len(entries))]
