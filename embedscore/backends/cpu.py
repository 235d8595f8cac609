"""A CPU, with a batch on each core."""

from collections.abc import Callable
from functools import partial

from embedscore.backends.base import BACKENDS, Capacity, Placement
from embedscore.backends.batches import TOKEN_BUDGET, plan_batches, token_budget
from embedscore.backends.host import HostBackend, Vectors
from embedscore.backends.int8_session import Int8Session, open_int8
from embedscore.backends.session import Session
from embedscore.bundle.folder import Bundle
from embedscore.bundle.records import Graph
from embedscore.parallel.forks import PerProcess
from embedscore.text.packed import Indices, Packed

# Each is for one core.
CHUNK_TOKENS = 4096
STEP_CHARACTERS = 16_000
STEP_ROWS = 64


class CpuBackend(HostBackend):
    def __init__(self, bundle: Bundle, graph: Graph, placement: Placement) -> None:
        super().__init__(bundle, graph, placement)
        self._session = PerProcess(partial(_open, bundle, graph, placement.threads))
        self._budget = token_budget(bundle.model.width, graph.layer)

    def load(self, meanwhile: Callable[[], object]) -> None:
        if self.placement.threads > 1:
            self._session.get(meanwhile=meanwhile)

    @property
    def capacity(self) -> Capacity:
        return cpu_capacity(self.placement.threads, self._budget)

    def plan(self, lengths: Indices) -> list[Indices]:
        return plan_batches(lengths, self.placement.threads, self._budget)

    def run(self, batch: Packed) -> Vectors:
        return self._session.get().run_batch(batch)[0]


def _open(
    bundle: Bundle, graph: Graph, threads: int, meanwhile: Callable[[], object] | None = None
) -> Int8Session | Session:
    own = open_int8(bundle, [graph], threads)
    return own or Session(bundle, graph.file, threads, meanwhile=meanwhile)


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
