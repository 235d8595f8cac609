"""Pooling and matching in the host's memory, for any back end that brings its vectors there."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import Backend, Floats, Placement
from embedscore.backends.head import Pooling, unit_rows
from embedscore.backends.session import Session
from embedscore.bundle.folder import PRODUCT_GRAPH, Bundle
from embedscore.bundle.records import Graph
from embedscore.errors import EmbedScoreError
from embedscore.kernels.matching import dot_products, normalize_rows, weighted_best
from embedscore.parallel.forks import PerProcess
from embedscore.parallel.workers import check_wanted, run_all
from embedscore.text.packed import Indices, Packed

Array = NDArray[Any]
Vectors = NDArray[np.float32]

# From this many cosines a pair, ONNX Runtime's matrix product is faster than our kernel.
LARGE_PRODUCT = 128 * 128
_MOST_COSINES = 1 << 24  # held at once, for texts of many windows
_PAIRS_A_JOB = 16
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

    def encode(self, batch: Packed) -> list[Array]:
        vectors = self.run(batch)
        units = np.empty_like(vectors)  # a copy, so that ONNX Runtime gets its memory back
        if not normalize_rows(vectors, units):
            raise self._not_finite()
        return batch.split(units)

    def pool(self, batch: Packed, pooling: Pooling) -> list[Array]:
        vectors = self.run(batch)
        with np.errstate(invalid="ignore"):
            rows = pooling.apply(vectors, batch.offsets)
        if not np.isfinite(rows).all():
            raise self._not_finite()
        return list(rows)

    def classify(self, batch: Packed) -> Floats:
        return self._run_checked(batch).astype(np.float64)

    def states(self, batch: Packed) -> list[Array]:
        return batch.split(self._run_checked(batch).copy())

    def likelihoods(self, batch: Packed) -> list[float]:
        return [
            float(each.mean(dtype=np.float64)) for each in batch.split(self._run_checked(batch))
        ]

    def stitch(self, windows: Sequence[Array], owned: Sequence[slice]) -> Array:
        return np.concatenate([part[own] for part, own in zip(windows, owned, strict=True)])

    def blend(self, windows: Sequence[Array], owned: Sequence[slice]) -> Array:
        sizes = np.array([[own.stop - own.start] for own in owned])
        return unit_rows((np.array(windows) * sizes).sum(axis=0))

    def detach(self, vectors: Array) -> tuple[Array, int]:
        return vectors.copy(), vectors.nbytes

    def match(self, texts: Sequence[Array], weights: Sequence[Floats], pairs: Indices) -> Floats:
        sums = np.empty((len(pairs), 2))

        def work(first: int) -> None:
            job = pairs[first : first + _PAIRS_A_JOB].tolist()
            for index, (left, right) in enumerate(job, first):
                sums[index] = self._match(texts[left], texts[right], weights[left], weights[right])

        run_all(work, range(0, len(pairs), _PAIRS_A_JOB), self.placement.threads)
        return sums

    def cosines(self, left: Array, right: Array) -> Iterator[Vectors]:
        step = _MOST_COSINES // len(right)
        for start in range(0, len(left), step):
            check_wanted()
            yield self._products(left[start : start + step], right)

    def similarities(self, texts: Sequence[Array], pairs: Indices) -> Floats:
        rows = np.array(texts)
        cosines = np.empty(len(pairs))
        for first in range(0, len(pairs), _POOLED_PAIRS_AT_ONCE):
            part = slice(first, first + _POOLED_PAIRS_AT_ONCE)
            left, right = pairs[part].T
            cosines[part] = (rows[left] * rows[right]).sum(axis=1)
        return cosines

    def _match(
        self, left: Vectors, right: Vectors, left_weights: Floats, right_weights: Floats
    ) -> tuple[float, float]:
        if len(left) * len(right) <= _MOST_COSINES:
            return weighted_best(self._products(left, right), left_weights, right_weights)
        left_best = []
        right_best = np.full(len(right), -np.inf)
        for block in self.cosines(left, right):
            left_best.append(block.max(axis=1))
            np.maximum(right_best, block.max(axis=0), out=right_best)
        return (np.concatenate(left_best) * left_weights).sum(), (right_best * right_weights).sum()

    def _products(self, a: Vectors, b: Vectors) -> Vectors:
        """`a @ b.T` on the calling thread. NumPy's BLAS would start a pool of its own."""
        if len(a) * len(b) >= LARGE_PRODUCT:
            return self._product.get().run({"a": a, "b": b})[0]
        products = np.empty((len(a), len(b)), np.float32)
        dot_products(a, b, products)
        return products

    def _run_checked(self, batch: Packed) -> Vectors:
        output = self.run(batch)
        if not np.isfinite(output).all():
            raise self._not_finite()
        return output

    def _not_finite(self) -> EmbedScoreError:
        fix = "set dtype to 'fp32'" if self.graph.dtype == "fp16" else "use another checkpoint"
        return EmbedScoreError(
            f"{self.bundle.model.name} gave NaN or infinity at layer {self.graph.layer}, so there "
            f"is no score. Its weights overflow on these texts: {fix}."
        )
