"""Runs a model's layers in our own kernel. ONNX Runtime does the embeddings, and any head."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import Graph, PairGraph
from embedscore.kernels.encoder import compiled
from embedscore.kernels.encoder.choice import Kernel
from embedscore.kernels.encoder.layout import LINE, Arguments, padded
from embedscore.kernels.encoder.packed_weights import PackedWeights, aligned_zeros
from embedscore.kernels.encoder.plan import BALANCE_FILE
from embedscore.support.threads import FairSemaphore, run_all

Indices = NDArray[np.int64]
Outputs = list[NDArray[np.float32]]
_WORK_A_THREAD = 1 << 28  # multiplications that repay starting one


class Batch(Protocol):
    """The tokens of some texts, end to end."""

    @property
    def offsets(self) -> Indices: ...


class GraphRunner(Protocol):
    """Runs one of the bundle's graphs on the calling thread."""

    def run(self, inputs: dict[str, NDArray[Any]]) -> Outputs: ...

    def run_tokens(self, batch: Any) -> Outputs: ...


class _State(NamedTuple):
    """A batch between two sublayers."""

    offsets: Indices
    hidden: NDArray[np.float32]
    inner: NDArray[np.float32]


class KernelSession:
    """However many threads call, at most `threads` compute. A lone batch gets the idle cores."""

    def __init__(
        self,
        bundle: Bundle,
        graphs: Sequence[Graph],
        kernel: Kernel,
        threads: int,
        open_graph: Callable[[str], GraphRunner],
    ) -> None:
        plan, self._shape, instructions = kernel
        deepest = max(graphs, key=lambda graph: graph.layer)
        balance = [BALANCE_FILE] if BALANCE_FILE in bundle.files else []
        with bundle.reading([*deepest.weights, *balance]):
            self._weights = PackedWeights(plan, self._shape, threads)
            has_head = isinstance(deepest, PairGraph)
            self._head = open_graph(plan.head) if has_head and plan.head else None
        self._embeddings = open_graph(bundle.graph(plan.first).file)
        self._kernel = compiled.layers(self._shape, instructions)
        self._wanted = [graph.layer - plan.first for graph in graphs]
        self._threads = threads
        self._cores = FairSemaphore(threads)
        self._running: set[int] = set()  # the threads that have a batch running
        self._running_count = np.zeros(1, np.int64)  # their number, for the kernel to read
        self._counting = threading.Lock()

    def run_batch(self, batch: Batch) -> Outputs:
        """The tokens' vectors at each wanted layer, or a classifier's logits."""
        with self._turn():
            [vectors] = self._embeddings.run_tokens(batch)
            state = self._blank(np.ascontiguousarray(batch.offsets, np.int64))
            np.subtract(vectors, self._weights.shifts[0], out=self._real(state.hidden, state))
            if self._head:
                return [self._logits(self._head, state)]
            found = {0: vectors}
            for start, stop in pairwise(sorted({0, *self._wanted})):
                self._advance(state, range(2 * start, 2 * stop))
                found[stop] = self._real(state.hidden, state) + self._weights.shifts[stop]
        return [found[depth] for depth in self._wanted]

    def _logits(self, head: GraphRunner, state: _State) -> NDArray[np.float32]:
        """The head reads each text's first token, so the last layer leaves out the others."""
        [depth] = self._wanted
        last = 2 * depth - 2
        self._advance(state, range(last))
        self._advance(state, range(last, last + 1), queries=1)
        firsts = self._blank(np.arange(len(state.offsets)))
        for part, whole in zip(firsts[1:], state[1:], strict=True):
            part[: len(state.offsets) - 1] = whole[state.offsets[:-1]]
        self._advance(firsts, range(last + 1, last + 2))
        rows = self._real(firsts.hidden, firsts) + self._weights.shifts[depth]
        # Row by row, since a product of several rows would sum in another order.
        return np.concatenate([head.run({"pooled": row[None]})[0] for row in rows])

    def _blank(self, offsets: Indices) -> _State:
        sizes = padded(int(offsets[-1])), self._shape.stride
        return _State(offsets, aligned_zeros(sizes, np.float32), aligned_zeros(sizes, np.float32))

    def _real(self, rows: NDArray[np.float32], state: _State) -> NDArray[np.float32]:
        return rows[: state.offsets[-1], : self._shape.width]

    def _advance(self, state: _State, sublayers: range, queries: int = sys.maxsize) -> None:
        shape, rows = self._shape, len(state.hidden)
        shared = partial(
            Arguments,
            first_sublayer=sublayers.start,
            sublayers=len(sublayers),
            panels=self._weights.panels,
            channels=self._weights.channels,
            by_distance=self._weights.by_distance,
            texts=len(state.offsets) - 1,
            offsets=state.offsets,
            queries=queries,
            tokens=int(state.offsets[-1]),
            rows=rows,
            hidden=state.hidden,
            inner=state.inner,
            values=aligned_zeros((1 + shape.groups, rows, shape.row_bytes), np.uint8),
            scales=aligned_zeros((1 + shape.groups, rows, shape.spans), np.float32),
            counters=aligned_zeros((LINE,), np.int64),
            running=self._running_count,
        )

        def work(rank: int) -> None:
            """It leaves once its batch has more than its share of the cores."""
            scratch = aligned_zeros((rows, shape.head_stride + LINE), np.float32)
            given = shared(
                scratch=scratch, most_running=self._threads // (rank + 1) if rank else sys.maxsize
            )
            self._kernel(*(a.ctypes.data if isinstance(a, np.ndarray) else a for a in given))

        worthwhile = rows * self._weights.panels[0].size * len(sublayers) // 2 // _WORK_A_THREAD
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
