"""Token ids -> token vectors, on all allowed cores."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from embedscore.bundle import PRODUCT_GRAPH, Bundle, Graph
from embedscore.engine.batches import plan_batches
from embedscore.engine.forks import PerProcess
from embedscore.engine.session import Session
from embedscore.engine.tokens import Ids
from embedscore.engine.workers import run_all

Vectors = NDArray[np.float32]
# Takes a batch's indices among the texts, and their vectors end to end. Runs on a worker thread.
Sink = Callable[[list[int], Vectors], None]


class Encoder:
    """Checks its files when made, and loads them on first use in each process."""

    def __init__(self, bundle: Bundle, graph: Graph, threads: int) -> None:
        for file in (graph.file, *graph.weights, PRODUCT_GRAPH):
            bundle.path(file)
        self.threads = threads
        self._narrow = PerProcess(partial(Session, bundle, graph.file, 1))
        self._wide = PerProcess(partial(Session, bundle, graph.file, threads))
        self._product = PerProcess(partial(Session, bundle, PRODUCT_GRAPH, 1))
        # However many threads call, at most `threads` batches run and hold memory at once.
        self._cores = PerProcess(partial(threading.Semaphore, threads))
        self._wide_free = PerProcess(threading.Lock)

    def encode(self, texts: Sequence[Ids], sink: Sink, *, whole_call: bool = False) -> None:
        """Encode every text, a batch a core, and hand each batch to `sink`.

        If these are all of a call's texts and would leave half the cores idle, the cores share
        one batch instead. That takes a second session, with its own copy of the weights.
        """
        if whole_call and self.threads > 2 and 0 < 2 * len(texts) <= self.threads:
            self._encode_wide(texts, sink)
            return

        def work(batch: list[int]) -> None:
            with self._cores.get():
                vectors = self.run([texts[index] for index in batch])
            sink(batch, vectors)

        run_all(work, plan_batches([len(text) for text in texts], self.threads), self.threads)

    def run(self, texts: Sequence[Ids]) -> Vectors:
        """One batch, on the calling thread."""
        return _run(self._narrow.get(), texts)

    def products(self, a: Vectors, b: Vectors) -> Vectors:
        """`a @ b.T` on the calling thread. NumPy's BLAS would start a pool of its own."""
        return self._product.get().run(a=a, b=b)

    def _encode_wide(self, texts: Sequence[Ids], sink: Sink) -> None:
        # Concurrent callers already fill the cores, so only one at a time goes wide.
        free = self._wide_free.get()
        if not free.acquire(blocking=False):
            self.encode(texts, sink)
            return
        try:
            for batch in plan_batches([len(text) for text in texts], 1, 1024):
                sink(batch, _run(self._wide.get(), [texts[index] for index in batch]))
        finally:
            free.release()


def _run(session: Session, texts: Sequence[Ids]) -> Vectors:
    lengths = np.array([len(text) for text in texts], np.int32)
    ids = np.zeros((len(texts), lengths.max()), np.int64)
    for row, text in zip(ids, texts, strict=True):
        row[: len(text)] = text
    return session.run(input_ids=ids, lengths=lengths)
