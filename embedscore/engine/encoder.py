"""Token ids -> token vectors, on all allowed cores or on a GPU."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from embedscore.bundle import PRODUCT_GRAPH, Bundle, Graph
from embedscore.engine.batches import pad, pad_with_places, plan_batches
from embedscore.engine.devices import CPU
from embedscore.engine.forks import PerProcess
from embedscore.engine.gpu import BucketSession, Placement
from embedscore.engine.session import Session
from embedscore.engine.tokens import Ids
from embedscore.engine.workers import run_all

Vectors = NDArray[np.float32]
# Takes a batch's indices among the texts, and their vectors end to end. Runs on a worker thread.
Sink = Callable[[list[int], Vectors], None]
_ON_CPU = Placement(CPU)


class _CpuSession:
    """Runs a batch on each core."""

    provider = "cpu"

    def __init__(self, bundle: Bundle, graph: Graph, threads: int) -> None:
        self._session = Session(bundle, graph.file, threads)
        self._threads, self._is_traced = threads, graph.target == "any"

    def plan(self, lengths: Sequence[int]) -> list[list[int]]:
        return plan_batches(lengths, self._threads)

    def encode(self, texts: Sequence[Ids]) -> Vectors:
        inputs = pad_with_places(texts, max(map(len, texts))) if self._is_traced else pad(texts)
        return self._session.run_in_turn(inputs)[0]


class Encoder:
    """Checks its files when made, and loads them on first use in each process."""

    def __init__(
        self, bundle: Bundle, graph: Graph, threads: int, placement: Placement = _ON_CPU
    ) -> None:
        for file in (graph.file, *graph.weights, PRODUCT_GRAPH):
            bundle.path(file)
        self.threads = threads
        self.provider = placement.device.provider
        self.is_bucketed = self.provider != "cpu" or graph.target not in ("cpu", "any")
        self._session: PerProcess[_CpuSession | BucketSession] = PerProcess(
            partial(BucketSession, bundle, graph, placement, threads)
            if self.is_bucketed
            else partial(_CpuSession, bundle, graph, threads)
        )
        self._product = PerProcess(partial(Session, bundle, PRODUCT_GRAPH, 1))

    def encode(self, texts: Sequence[Ids], sink: Sink) -> None:
        """Encode every text, and hand each batch to `sink`."""
        if not texts:
            return
        session = self._session.get()
        self.provider = session.provider

        def work(batch: list[int]) -> None:
            sink(batch, session.encode([texts[index] for index in batch]))

        run_all(work, session.plan([len(text) for text in texts]), self.threads)

    def products(self, a: Vectors, b: Vectors) -> Vectors:
        """`a @ b.T` on the calling thread. NumPy's BLAS would start a pool of its own."""
        return self._product.get().run({"a": a, "b": b})[0]
