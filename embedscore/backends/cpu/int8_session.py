"""Runs an int8 encoder's layers in our own kernel. ONNX Runtime only looks up the embeddings."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.cpu.int8_plan import KernelPlan, read_plan
from embedscore.backends.cpu.int8_weights import Int8Weights, aligned_zeros
from embedscore.backends.cpu.session import Outputs, Session
from embedscore.backends.onnx_runtime.graph_inputs import graph_inputs
from embedscore.backends.onnx_runtime.stored_graph import StoredGraph
from embedscore.kernels.int8 import compiled
from embedscore.kernels.int8.layout import LINE, Arguments, padded
from embedscore.models.bundle import Bundle
from embedscore.models.contents import Graph
from embedscore.support.threads import FairSemaphore, run_all
from embedscore.text.packed import Packed

_WORK_A_THREAD = 1 << 28  # multiplications that repay starting one


def open_int8(bundle: Bundle, graphs: Sequence[Graph], threads: int) -> "Int8Session | None":
    """None if the kernel does not suit these graphs or this processor."""
    is_encoder = all(type(graph) is Graph and graph.dtype == "int8" for graph in graphs)
    if not is_encoder or not compiled.available():
        return None
    by_depth = {graph.layer: graph for graph in [bundle.graph(0, "int8"), *graphs]}
    depths = sorted(by_depth)
    files = [by_depth[depth].file for depth in depths]
    with bundle.reading([*files, *by_depth[depths[-1]].weights]):
        stored = [StoredGraph(bundle.folder / file) for file in files]
        plan = read_plan(stored, depths)
        if plan is None:
            return None
        weights = Int8Weights(plan, threads)
    embeddings = Session(bundle, files[0], 1)
    return Int8Session(embeddings, plan, weights, [graph.layer for graph in graphs], threads)


class Int8Session:
    """However many threads call, at most `threads` compute. A lone batch gets the idle cores."""

    def __init__(
        self,
        embeddings: Session,
        plan: KernelPlan,
        weights: Int8Weights,
        wanted: list[int],
        threads: int,
    ) -> None:
        self._embeddings = embeddings
        self._shape = plan.shape
        self._weights = weights
        self._kernel = compiled.layers(plan.shape, compiled.available()[-1])
        self._wanted = wanted
        self._depths = sorted({0, *wanted})
        self._threads = threads
        self._cores = FairSemaphore(threads)
        self._running: set[int] = set()  # the threads that have a batch running
        self._running_count = np.zeros(1, np.int64)  # their number, for the kernel to read
        self._counting = threading.Lock()

    def run_batch(self, batch: Packed) -> Outputs:
        """The tokens' vectors at each wanted layer."""
        tokens, shifts = len(batch.ids), self._weights.shifts
        with self._turn():
            [vectors] = self._embeddings.run(graph_inputs(batch, self._embeddings.input_names))
            found = {0: vectors}
            hidden = aligned_zeros((padded(tokens), self._shape.stride), np.float32)
            real = hidden[:tokens, : self._shape.width]
            np.subtract(vectors, shifts[0], out=real)
            for (start, stop), shift in zip(pairwise(self._depths), shifts[1:], strict=True):
                self._advance(batch, hidden, start, stop)
                found[stop] = real + shift
        return [found[depth] for depth in self._wanted]

    def _advance(self, batch: Packed, hidden: NDArray[np.float32], start: int, stop: int) -> None:
        shape, rows = self._shape, len(hidden)
        shared = partial(
            Arguments,
            layers=stop - start,
            panels=self._weights.panels[start:stop],
            channels=self._weights.channels[start:stop],
            by_distance=self._weights.by_distance,
            texts=len(batch),
            offsets=np.ascontiguousarray(batch.offsets, np.int64),
            tokens=len(batch.ids),
            rows=rows,
            hidden=hidden,
            inner=aligned_zeros(hidden.shape, np.float32),
            values=aligned_zeros((1 + shape.groups, rows, shape.width), np.uint8),
            scales=aligned_zeros((1 + shape.groups, rows), np.float32),
            counters=aligned_zeros((LINE,), np.int64),
            running=self._running_count,
        )

        def work(rank: int) -> None:
            """It leaves once its batch has more than its share of the cores."""
            own = aligned_zeros((rows, shape.head_stride + LINE), np.float32)
            given = shared(
                own=own, most_running=self._threads // (rank + 1) if rank else sys.maxsize
            )
            self._kernel(*(a.ctypes.data if isinstance(a, np.ndarray) else a for a in given))

        worthwhile = rows * self._weights.panels[start:stop].size // _WORK_A_THREAD
        threads = max(1, min(self._threads // int(self._running_count[0]), shape.heads, worthwhile))
        run_all(work, range(threads), threads)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._cores:
            try:
                self._recount(self._running.add)
                yield
            finally:
                self._recount(self._running.discard)

    def _recount(self, change: Callable[[int], None]) -> None:
        with self._counting:
            change(threading.get_ident())
            self._running_count[0] = len(self._running)
