"""Token ids -> token vectors, on all allowed cores."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from embedscore.bundle import PRODUCT_GRAPH, Bundle, Graph
from embedscore.engine.batches import plan_batches
from embedscore.engine.forks import PerProcess
from embedscore.engine.session import Inputs, Session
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
        self._session = PerProcess(partial(Session, bundle, graph.file, threads))
        self._product = PerProcess(partial(Session, bundle, PRODUCT_GRAPH, 1))

    def encode(self, texts: Sequence[Ids], sink: Sink) -> None:
        """Encode every text, and hand each batch to `sink`."""

        def work(batch: list[int]) -> None:
            sink(batch, self._session.get().run_in_turn(pad([texts[i] for i in batch]))[0])

        run_all(work, plan_batches([len(text) for text in texts], self.threads), self.threads)

    def products(self, a: Vectors, b: Vectors) -> Vectors:
        """`a @ b.T` on the calling thread. NumPy's BLAS would start a pool of its own."""
        return self._product.get().run({"a": a, "b": b})[0]


def pad(texts: Sequence[Ids]) -> Inputs:
    lengths = np.array([len(text) for text in texts], np.int32)
    # On ARM, softmax sums a row's last few values in another order unless they fill a vector of
    # 4. int8 would magnify that rounding, and a score would depend on its batch.
    ids = np.zeros((len(texts), -(-lengths.max() // 4) * 4), np.int64)
    for row, text in zip(ids, texts, strict=True):
        row[: len(text)] = text
    return {"input_ids": ids, "lengths": lengths}
