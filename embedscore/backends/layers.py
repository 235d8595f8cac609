"""Several layers' token vectors from one pass, on a CPU."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from embedscore.backends.base import Capacity, Floats, Placed, Placement
from embedscore.backends.cpu import CpuBackend
from embedscore.backends.head import Pooling
from embedscore.backends.host import Array
from embedscore.backends.int8_session import Int8Session, open_int8
from embedscore.backends.session import Session
from embedscore.bundle.folder import Bundle
from embedscore.bundle.records import Graph
from embedscore.kernels.matching import normalize_rows
from embedscore.parallel.forks import PerProcess
from embedscore.text.packed import Indices, Packed

_MOST_SHRINKING = 4  # of a chunk, whose vectors are held for every layer


class LayersBackend(CpuBackend):
    """A text has a matrix for each layer. This only encodes and matches, with no windows."""

    def __init__(self, bundle: Bundle, graphs: Sequence[Graph], placement: Placement) -> None:
        deepest = max(graphs, key=lambda graph: graph.layer)
        super().__init__(bundle, deepest, placement)
        self._count = len(graphs)
        self._session = PerProcess(partial(_open, bundle, graphs, placement.threads))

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


def _open(
    bundle: Bundle,
    graphs: Sequence[Graph],
    threads: int,
    meanwhile: Callable[[], object] | None = None,
) -> Int8Session | Session:
    deepest = max(graphs, key=lambda graph: graph.layer)
    own = open_int8(bundle, graphs, threads)
    return own or Session(bundle, deepest.file, threads, _merged(bundle, graphs), meanwhile)


def _merged(bundle: Bundle, graphs: Sequence[Graph]) -> bytes:
    """One graph with the output of each. Export gave a tensor the same name in all of them."""
    import onnx

    with bundle.reading([graph.file for graph in graphs]):
        models = [onnx.load(bundle.folder / each.file, load_external_data=False) for each in graphs]
    for index, model in enumerate(models):
        [output] = model.graph.output
        [last] = (node for node in model.graph.node if output.name in node.output)
        output.name = last.name = last.output[0] = f"{output.name}_{index}"
    parts = [model.graph for model in models]
    models[0].graph.CopyFrom(
        onnx.helper.make_graph(
            list({node.output[0]: node for part in parts for node in part.node}.values()),
            "layers",
            list({each.name: each for part in parts for each in part.input}.values()),
            [part.output[0] for part in parts],
            list({each.name: each for part in parts for each in part.initializer}.values()),
        )
    )
    return bytes(models[0].SerializeToString())
