"""The back end for CUDA and TensorRT."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import (
    BACKENDS,
    Backend,
    Capacity,
    Device,
    DeviceStatus,
    Floats,
    Placed,
    Placement,
)
from embedscore.backends.gpu import diagnosis, runner
from embedscore.backends.gpu.memory import FLOAT_BYTES, Budget, DeviceRows
from embedscore.backends.gpu.vectors import Vectors
from embedscore.backends.sentence_head import Pooling
from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import Graph, PairGraph
from embedscore.support.forks import PerProcess
from embedscore.support.threads import run_all
from embedscore.text.packed import Indices, Packed

_CHUNKS_AT_ONCE = 3  # while the device has one, the host reads the next and sorts the last's pairs
_BATCHES_A_CHUNK = 2


class GpuBackend(Backend[DeviceRows]):
    """Checks its files when made, and starts CUDA on first use."""

    is_gpu = True

    def __init__(self, bundle: Bundle, graph: Graph, placement: Placement) -> None:
        super().__init__(bundle, graph, placement)
        run_all(bundle.path, (graph.file, *graph.weights), placement.threads)
        self._budget = budget = Budget.of(placement.memory_mb, bundle.size)
        self._runner = PerProcess(
            partial(runner.BatchRunner, bundle, graph, placement, budget.model)
        )
        self._vectors = PerProcess(
            partial(_vectors_beside, self._runner, budget, placement.threads)
        )

    @classmethod
    def examine(cls, device: Device) -> DeviceStatus:
        return diagnosis.examine(device)

    @property
    def capacity(self) -> Capacity:
        tokens = _BATCHES_A_CHUNK * runner.TOKEN_BUDGET
        row_bytes = self.bundle.model.width * FLOAT_BYTES
        # One more chunk's worth is for the cache.
        while 0 < (self._budget.vectors or 0) < (_CHUNKS_AT_ONCE + 1) * tokens * row_bytes:
            tokens //= 2
        tokens -= tokens // 32  # the last pair passes the mark, and must not need another batch
        return Capacity(tokens, _CHUNKS_AT_ONCE, step_characters=400_000, step_rows=4096)

    def plan(self, lengths: Indices) -> list[Indices]:
        return self._runner.get().plan(lengths)

    def allocate(self, rows: int, pooling: Pooling | None = None) -> DeviceRows:
        width = self.bundle.model.width
        return self._vectors.get().allocate(rows, pooling.width(width) if pooling else width)

    def encode(self, batch: Packed, out: DeviceRows) -> None:
        """Matching scales the vectors, and notices any that is not finite."""
        self._fill(batch, out)

    def pool(self, batch: Packed, out: DeviceRows, pooling: Pooling) -> None:
        tokens = self.allocate(len(batch.ids))
        self._fill(batch, tokens)
        self._vectors.get().pool(tokens, batch.offsets, out, pooling)

    def states(self, batch: Packed, out: DeviceRows) -> None:
        self._fill(batch, out)

    def numbers(self, batch: Packed) -> Floats:
        rows = len(batch) if self.bundle.has_a_row_a_text(self.graph) else len(batch.ids)
        width = len(self.bundle.model.labels) if isinstance(self.graph, PairGraph) else 1
        found = np.empty((rows, width), np.float32)
        self._fill(batch, found)
        return self._checked(found).astype(np.float64)

    def gather(self, source: DeviceRows, rows: Indices, out: DeviceRows) -> None:
        self._vectors.get().gather(source, rows, out)

    def blend(self, windows: DeviceRows, rows: Indices, weights: Floats, out: DeviceRows) -> None:
        self._vectors.get().blend(windows, rows, weights, out)

    def match(self, texts: Placed[DeviceRows], weights: Floats, pairs: Indices) -> Floats:
        return self._checked(self._vectors.get().match(texts, weights, pairs))

    def cosines(
        self, texts: Placed[DeviceRows], left: int, right: int
    ) -> Iterator[NDArray[np.float32]]:
        return map(self._checked, self._vectors.get().cosines(texts, left, np.array([right])))

    def cosines_with_each(
        self, texts: Placed[DeviceRows], left: int, rights: Indices
    ) -> Iterator[NDArray[np.float32]]:
        """Many in a run, since a run for each would leave the device waiting."""
        whole = np.vstack(list(self._vectors.get().cosines(texts, left, rights)))
        return iter(np.hsplit(self._checked(whole), np.cumsum(texts.lengths[rights])[:-1]))

    def similarities(self, vectors: DeviceRows, pairs: Indices) -> Floats:
        """As a match of texts of one token."""
        count = len(vectors)
        texts = Placed(vectors, np.arange(count), np.ones(count, np.int64))
        return self.match(texts, np.ones(count), pairs)[:, 0]

    def _fill(self, batch: Packed, out: runner.Out) -> None:
        running = self._runner.get()
        self.provider = running.device.provider  # a forked child may have left for the CPU
        running.fill(batch, out, self._take)

    def _take(self, states: DeviceRows, rows: Indices) -> DeviceRows:
        taken = self.allocate(len(rows))
        self.gather(states, rows, taken)
        return taken


def _vectors_beside(
    running: PerProcess[runner.BatchRunner], budget: Budget, threads: int
) -> Vectors:
    return Vectors(running.get().device, budget, threads)


BACKENDS.add("cuda", GpuBackend)
BACKENDS.add("tensorrt", GpuBackend)
