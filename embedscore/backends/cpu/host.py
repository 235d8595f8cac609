"""Pooling and matching in the host's memory, for any back end that brings its vectors there."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import Backend, Floats, Placed, Placement
from embedscore.backends.cpu.session import Session
from embedscore.backends.sentence_head import Pooling, unit_rows
from embedscore.bundles.bundle import PRODUCT_GRAPH, Bundle
from embedscore.bundles.contents import Graph
from embedscore.kernels.greedy_matching import match_pairs, normalize_rows
from embedscore.support.forks import PerProcess
from embedscore.support.threads import check_cancelled, run_all
from embedscore.text.packed import Indices, Packed, offsets_of

Array = NDArray[Any]
Vectors = NDArray[np.float32]

# From this many cosines a pair, ONNX Runtime's matrix product is faster than our kernel.
LARGE_PRODUCT = 128 * 128
_MOST_COSINES = 1 << 24  # held at once, for texts of many windows
_WORK_A_JOB = 1 << 24  # multiplications, which take a millisecond or two
_POOLED_PAIRS_AT_ONCE = 128


class HostBackend(Backend[Array]):
    """Checks its files when made, and loads them on first use in each process."""

    def __init__(self, bundle: Bundle, graph: Graph, placement: Placement) -> None:
        super().__init__(bundle, graph, placement)
        run_all(bundle.path, (graph.file, *graph.weights, PRODUCT_GRAPH), placement.threads)
        self._product = PerProcess(partial(Session, bundle, PRODUCT_GRAPH, 1))

    @abstractmethod
    def run(self, batch: Packed) -> Vectors:
        """The graph's output: a row for each token, or a classifier's for each entry."""

    def allocate(self, rows: int, pooling: Pooling | None = None) -> Array:
        width = self.bundle.model.width
        if pooling:
            return np.empty((rows, pooling.width(width)))
        return np.empty((rows, width), np.float32)

    def encode(self, batch: Packed, out: Array) -> None:
        if not normalize_rows(self.run(batch), out):
            raise self._not_finite()

    def pool(self, batch: Packed, out: Array, pooling: Pooling) -> None:
        vectors = self.run(batch)
        with np.errstate(invalid="ignore"):
            out[:] = self._checked(pooling.apply(vectors, batch.offsets))

    def states(self, batch: Packed, out: Array) -> None:
        out[:] = self._checked(self.run(batch))

    def numbers(self, batch: Packed) -> Floats:
        return self._checked(self.run(batch)).astype(np.float64)

    def gather(self, source: Array, rows: Indices, out: Array) -> None:
        np.take(source, rows, axis=0, out=out, mode="clip")  # "raise" would copy twice

    def blend(self, windows: Array, rows: Indices, weights: Floats, out: Array) -> None:
        out[0] = unit_rows((windows[rows] * weights[:, None]).sum(axis=0))

    def match(self, texts: Placed[Array], weights: Floats, pairs: Indices) -> Floats:
        sums = np.empty((len(pairs), 2))
        offsets = offsets_of(texts.lengths)
        sizes = texts.lengths[pairs].prod(axis=1)
        longest = texts.lengths.max(initial=0)
        is_large = sizes >= LARGE_PRODUCT

        def match_small(chosen: Indices) -> None:
            found = np.empty((len(chosen), 2))
            room = np.empty(longest, np.float32)
            match_pairs(texts.rows, texts.starts, offsets, weights, pairs[chosen], room, found)
            sums[chosen] = found

        def match_large(index: int) -> None:
            left, right = pairs[index]
            for side, best in enumerate(self._best(texts, left, right)):
                first = offsets[pairs[index, side]]
                sums[index, side] = (best * weights[first : first + len(best)]).sum()

        small = np.flatnonzero(~is_large)
        job = np.cumsum(sizes[small]) * texts.rows.shape[1] // _WORK_A_JOB
        jobs = np.split(small, np.flatnonzero(job[1:] != job[:-1]) + 1)
        run_all(match_small, jobs, self.placement.threads)
        run_all(match_large, np.flatnonzero(is_large).tolist(), self.placement.threads)
        return sums

    def cosines(self, texts: Placed[Array], left: int, right: int) -> Iterator[Vectors]:
        """On the calling thread. NumPy's BLAS would start a pool of its own."""
        a, b = (texts.rows[texts.starts[i] :][: texts.lengths[i]] for i in (left, right))
        step = _MOST_COSINES // len(b)
        for start in range(0, len(a), step):
            check_cancelled()
            yield self._product.get().run({"a": a[start : start + step], "b": b})[0]

    def similarities(self, vectors: Array, pairs: Indices) -> Floats:
        cosines = np.empty(len(pairs))
        for first in range(0, len(pairs), _POOLED_PAIRS_AT_ONCE):
            part = slice(first, first + _POOLED_PAIRS_AT_ONCE)
            left, right = pairs[part].T
            cosines[part] = np.einsum("ik,ik->i", vectors[left], vectors[right])
        return cosines

    def _best(self, texts: Placed[Array], left: int, right: int) -> tuple[Vectors, Vectors]:
        """Each token's highest cosine, for either side."""
        left_best = []
        right_best = np.full(texts.lengths[right], -np.inf, np.float32)
        for block in self.cosines(texts, left, right):
            left_best.append(block.max(axis=1))
            np.maximum(right_best, block.max(axis=0), out=right_best)
        return np.concatenate(left_best), right_best
