"""Copies, pools and matches vectors where they lie."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import CPU, Device, Floats, Placed
from embedscore.backends.batch_plans import within_slots
from embedscore.backends.gpu import graphs, providers
from embedscore.backends.gpu.memory import FLOAT_BYTES, Budget, BufferPool, DeviceRows
from embedscore.backends.gpu.session import GpuSession
from embedscore.backends.gpu.thread import thread_for
from embedscore.backends.onnx_runtime.sessions import load_small_graph
from embedscore.backends.sentence_head import Pooling
from embedscore.support.forks import PerProcess
from embedscore.support.threads import check_cancelled
from embedscore.text.packed import Indices, offsets_of, spans

TILE = 1024  # tokens a side, of a pair of longer texts
_GATHERED_BYTES = 16 << 20  # of one side's rows in a run
_MOST_SLOTS = 4 * TILE  # which bounds the cosines
_MOST_COSINES = 1 << 24  # in a block for the host


class Vectors:
    def __init__(self, device: Device, budget: Budget, threads: int) -> None:
        device = CPU if budget.vectors == 0 else device
        self._thread = thread_for(device)
        self._providers = providers.of(device, is_small=True)
        self._threads = threads if device == CPU else 1
        self._sessions: dict[object, PerProcess[GpuSession]] = {}
        self.allocate = BufferPool(self._thread, budget.vectors).allocate

    def gather(self, source: DeviceRows, rows: Indices, out: DeviceRows) -> None:
        session = self._session("copying", graphs.copy_graph)
        # What comes from the host or goes to it passes through the session's own memory.
        is_direct = source.device == out.device == self._thread.device
        step = max(1, len(rows)) if is_direct else _slots(source)
        for first in range(0, len(rows), step):
            part = slice(first, first + step)
            session.run(self._reading(source, rows=rows[part]), {"copied": out[part]})

    def pool(self, tokens: DeviceRows, offsets: Indices, out: DeviceRows, pooling: Pooling) -> None:
        make = partial(graphs.pool_graph, pooling.modes, pooling.head.steps, out.shape[1])
        session = self._session(f"{pooling.label} pooling", make)
        lengths = np.diff(offsets)
        for part in within_slots(lengths, _slots(tokens)):
            last = lengths[part, None] - 1
            steps = np.minimum(pooling.skip, last) + np.arange(last.max() + 1)
            inputs = self._reading(tokens, rows=offsets[:-1][part, None] + np.minimum(steps, last))
            for index, mode in enumerate(pooling.modes):
                if mode != "max":
                    weights = graphs.pool_weights(mode, steps, steps <= last)
                    inputs[f"weights_{index}"] = weights[:, None].astype(np.float32)
            session.run(inputs, {"pooled": out[part]})

    def blend(self, windows: DeviceRows, rows: Indices, weights: Floats, out: DeviceRows) -> None:
        session = self._session("blending", partial(graphs.pool_graph, ["mean"], [], out.shape[1]))
        shares = weights[None, None].astype(np.float32)
        inputs = self._reading(windows, rows=rows[None])
        session.run({**inputs, "weights_0": shares}, {"pooled": out})

    def match(self, texts: Placed[DeviceRows], weights: Floats, pairs: Indices) -> Floats:
        """NaN for a pair with a vector that is not finite."""
        sums = np.empty((len(pairs), 2))
        offsets = offsets_of(texts.lengths)
        longer = texts.lengths[pairs].max(axis=1, initial=0)
        order = np.argsort(-longer, kind="stable")
        long, short = np.split(order, [np.count_nonzero(longer > TILE)])
        for part in within_slots(longer[short], _slots(texts.rows)):
            grids, shares = {}, {}
            for side, chosen in zip(("left", "right"), pairs[short[part]].T, strict=True):
                last = texts.lengths[chosen, None] - 1
                steps = np.arange(last.max() + 1)
                real = np.minimum(steps, last)
                grids[side] = texts.starts[chosen, None] + real
                its_weights = weights[offsets[chosen, None] + real] * (steps <= last)
                shares[f"{side}_weights"] = its_weights.astype(np.float32)
            found = np.empty((part.stop - part.start, 2), np.float32)
            self._matcher(texts).run(self._reading(texts.rows, **grids) | shares, {"sums": found})
            sums[short[part]] = found
        for index in long:
            bests = self._best(texts, *pairs[index])
            firsts = offsets[pairs[index]]
            sums[index] = [
                (best * weights[first : first + len(best)]).sum()
                for best, first in zip(bests, firsts, strict=True)
            ]
        return sums

    def cosines(
        self, texts: Placed[DeviceRows], left: int, rights: Indices
    ) -> Iterator[NDArray[Any]]:
        """In blocks of rows. The texts on the right stand side by side."""
        height = min(TILE, _MOST_COSINES // texts.lengths[rights].sum())
        for rows in _tiles(texts, [left], height):
            blocks = []
            for columns in _tiles(texts, rights, TILE):
                blocks.append(np.empty((1, len(rows), len(columns)), np.float32))
                self._run_tile(texts, rows, columns, cosines=blocks[-1])
            yield np.concatenate(blocks, axis=2)[0]

    def _best(self, texts: Placed[DeviceRows], left: int, right: int) -> list[NDArray[Any]]:
        """Each token's highest cosine, for either side."""
        best = [np.full(texts.lengths[index], -np.inf) for index in (left, right)]
        for tile in product(_tiles(texts, [left], TILE), _tiles(texts, [right], TILE)):
            found = [np.empty((1, len(rows)), np.float32) for rows in tile]
            sums = np.empty((1, 2), np.float32)  # 0, or NaN
            self._run_tile(texts, *tile, left_best=found[0], right_best=found[1], sums=sums)
            for side, index in enumerate((left, right)):
                steps = tile[side] - texts.starts[index]
                best[side][steps] = np.maximum(best[side][steps], found[side][0] + sums[0, side])
        return best

    def _run_tile(
        self, texts: Placed[DeviceRows], rows: Indices, columns: Indices, **outputs: NDArray[Any]
    ) -> None:
        check_cancelled()
        grids = {"left": rows[None], "right": columns[None]}
        zeros = {f"{side}_weights": np.zeros(g.shape, np.float32) for side, g in grids.items()}
        self._matcher(texts).run(self._reading(texts.rows, **grids) | zeros, outputs)

    def _reading(self, vectors: DeviceRows, **grids: Indices) -> dict[str, Any]:
        """The inputs that name these rows. Of a matrix on the host, only they are sent."""
        if vectors.device == self._thread.device:
            return {"vectors": vectors, **grids}
        wanted = np.unique(np.concatenate([grid.ravel() for grid in grids.values()]))
        places = {name: np.searchsorted(wanted, grid) for name, grid in grids.items()}
        return {"vectors": vectors.as_array()[wanted], **places}

    def _matcher(self, texts: Placed[DeviceRows]) -> GpuSession:
        width = texts.rows.shape[1]
        return self._session(f"matching at width {width}", partial(graphs.match_graph, width))

    def _session(self, name: str, graph: Callable[[], bytes]) -> GpuSession:
        if name not in self._sessions:
            load = partial(load_small_graph, graph(), self._threads, self._providers)
            make = partial(GpuSession, self._thread, name, load)
            self._sessions.setdefault(name, PerProcess(make))
        return self._sessions[name].get()


def _slots(rows: DeviceRows) -> int:
    return min(_MOST_SLOTS, _GATHERED_BYTES // (rows.shape[1] * FLOAT_BYTES))


def _tiles(texts: Placed[DeviceRows], indices: Indices | list[int], size: int) -> list[Indices]:
    rows = spans(texts.starts[indices], texts.lengths[indices])
    return np.split(rows, range(size, len(rows), size))
