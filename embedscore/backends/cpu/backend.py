"""A CPU, with a batch on each core."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from embedscore.backends.base import BACKENDS, Capacity, Placement
from embedscore.backends.batch_plans import TOKEN_BUDGET, plan_batches, token_budget
from embedscore.backends.cpu.host import HostBackend, Vectors
from embedscore.backends.cpu.session import Session
from embedscore.backends.onnx_runtime.sessions import merged_graph
from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import Graph
from embedscore.kernels.encoder.choice import described, find_kernel
from embedscore.kernels.encoder.fusion import NoKernelError
from embedscore.kernels.encoder.session import KernelSession
from embedscore.support.forks import PerProcess
from embedscore.text.packed import Indices, Packed

# Each is for one core.
CHUNK_TOKENS = 4096
STEP_CHARACTERS = 16_000
STEP_ROWS = 64


class CpuBackend(HostBackend):
    def __init__(self, bundle: Bundle, graph: Graph, placement: Placement) -> None:
        super().__init__(bundle, graph, placement)
        self._session = PerProcess(partial(open_session, bundle, [graph], placement.threads))
        self._budget = token_budget(bundle.model.width, graph.layer)

    def load(self, meanwhile: Callable[[], object]) -> None:
        if self.placement.threads > 1:
            self._session.get(meanwhile=meanwhile)

    @property
    def runs_on(self) -> str:
        return described(self.bundle, self.graph)

    @property
    def capacity(self) -> Capacity:
        return cpu_capacity(self.placement.threads, self._budget)

    def plan(self, lengths: Indices) -> list[Indices]:
        return plan_batches(lengths, self.placement.threads, self._budget)

    def run(self, batch: Packed) -> Vectors:
        return self._session.get().run_batch(batch)[0]


def open_session(
    bundle: Bundle,
    graphs: Sequence[Graph],
    threads: int,
    meanwhile: Callable[[], object] | None = None,
) -> KernelSession | Session:
    """One that gives the output of each graph: in our kernel, or else in ONNX Runtime."""
    with suppress(NoKernelError):
        return open_kernel(bundle, graphs, threads)
    deepest = max(graphs, key=lambda graph: graph.layer)
    content = merged_graph(bundle, graphs) if len(graphs) > 1 else None
    return Session(bundle, deepest.file, threads, content, meanwhile)


def open_kernel(bundle: Bundle, graphs: Sequence[Graph], threads: int) -> KernelSession:
    open_graph = partial(Session, bundle, threads=1)
    return KernelSession(bundle, graphs, find_kernel(bundle, graphs), threads, open_graph)


def cpu_capacity(threads: int, budget: int = TOKEN_BUDGET) -> Capacity:
    """Chunks and merged calls have as many batches of `budget` tokens as of the usual size."""
    return Capacity(
        chunk_tokens=CHUNK_TOKENS * max(2, threads) * budget // TOKEN_BUDGET,
        chunks_at_once=1,
        step_characters=STEP_CHARACTERS * threads * budget // TOKEN_BUDGET,
        step_rows=STEP_ROWS * max(2, threads),
        reads_ahead=threads > 1,
    )


BACKENDS.add("cpu", CpuBackend)
