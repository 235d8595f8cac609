"""Several layers' token vectors from one pass, on a CPU."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from embedscore.backends.base import Capacity, Floats, Placed, Placement
from embedscore.backends.cpu.backend import CpuBackend, open_session
from embedscore.backends.cpu.host import Array
from embedscore.backends.sentence_head import Pooling
from embedscore.bundles.bundle import Bundle
from embedscore.bundles.contents import Graph
from embedscore.kernels.greedy_matching import normalize_rows
from embedscore.support.forks import PerProcess
from embedscore.text.packed import Indices, Packed

_MOST_SHRINKING = 4  # of a chunk, whose vectors are held for every layer


class LayersBackend(CpuBackend):
    """A text has a matrix for each layer. This only encodes and matches, with no windows."""

    def __init__(self, bundle: Bundle, graphs: Sequence[Graph], placement: Placement) -> None:
        deepest = max(graphs, key=lambda graph: graph.layer)
        super().__init__(bundle, deepest, placement)
        self._count = len(graphs)
        self._session = PerProcess(partial(open_session, bundle, graphs, placement.threads))

    @property
    def capacity(self) -> Capacity:
        usual = super().capacity
        return usual._replace(chunk_tokens=usual.chunk_tokens // min(self._count, _MOST_SHRINKING))

    def allocate(self, rows: int, pooling: Pooling | None = None) -> Array:
        """Indexed by token and then by layer, though each layer's rows lie together."""
        return np.empty((self._count, rows, self.bundle.model.width), np.float32).swapaxes(0, 1)

    def encode(self, batch: Packed, out: Array) -> None:
        layers = self._session.get().run_batch(batch)
        if not all(map(normalize_rows, layers, out.swapaxes(0, 1))):
            raise self._not_finite()

    def gather(self, source: Array, rows: Indices, out: Array) -> None:
        out[:] = source[rows]

    def match(self, texts: Placed[Array], weights: Floats, pairs: Indices) -> Floats:
        """The sums of each pair at the first layer, then those at the second, and so on."""
        match = super().match
        layers = [texts._replace(rows=rows) for rows in texts.rows.swapaxes(0, 1)]
        return np.concatenate([match(layer, weights, pairs) for layer in layers])
