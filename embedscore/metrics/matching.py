"""Raw precision, recall and F1 for the pairs of one chunk."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from embedscore.engine.encoder import Vectors
from embedscore.engine.tokens import Window, offsets_of
from embedscore.engine.workers import run_all
from embedscore.kernels.matching import dot_products, normalize_rows, weighted_best
from embedscore.kernels.weights import token_weights
from embedscore.metrics.chunks import Chunk
from embedscore.metrics.idf import Weighting
from embedscore.metrics.model import Model, Recipe

# From this many cosines a pair, ONNX Runtime's matrix product is faster than our kernel.
LARGE_PRODUCT = 128 * 128
_MOST_COSINES = 1 << 24  # held at once, for texts of many windows
_PAIRS_A_JOB = 16


class Matcher:
    """The vectors and weights of one chunk's texts."""

    def __init__(self, chunk: Chunk, model: Model, weighting: Weighting) -> None:
        self._model = model
        offsets = offsets_of(chunk.texts)
        weights, self.totals = np.empty(offsets[-1]), np.empty(len(chunk.texts))
        ids = np.concatenate(chunk.texts)
        token_weights(ids, offsets, weighting.by_id, weighting.default, weights, self.totals)
        self.weights = np.split(weights, offsets[1:-1])
        self.units = model.embed(chunk, Recipe(partial(_unit_vectors, model), _stitch))

    def scores(self, pairs: Sequence[Sequence[int]]) -> NDArray[np.float64]:
        """Precision, recall and F1 for each pair of indices into the texts."""
        values = np.zeros((len(pairs), 3))

        def match(first: int) -> None:
            for index, (left, right) in enumerate(pairs[first : first + _PAIRS_A_JOB], first):
                values[index, :2] = self._match(left, right)

        run_all(match, range(0, len(pairs), _PAIRS_A_JOB), self._model.encoder.threads)
        np.clip(values, -1.0, 1.0, out=values)  # rounding can lift a perfect match past 1
        precision, recall, f1 = values.T
        np.divide(2 * precision * recall, precision + recall, out=f1, where=precision + recall != 0)
        return values

    def cosines(self, left: int, right: int) -> Iterator[Vectors]:
        """Of each token on the left with each on the right, in blocks of rows."""
        a, b = self.units[left], self.units[right]
        step = _MOST_COSINES // len(b)
        return (_cosines(a[i : i + step], b, self._model) for i in range(0, len(a), step))

    def _match(self, left: int, right: int) -> tuple[float, float]:
        rows, columns = self.weights[left], self.weights[right]
        if len(rows) * len(columns) <= _MOST_COSINES:
            return weighted_best(next(self.cosines(left, right)), rows, columns)
        row_best, column_best = [], np.full(len(columns), -np.inf)
        for block in self.cosines(left, right):
            row_best.append(block.max(axis=1))
            np.maximum(column_best, block.max(axis=0), out=column_best)
        return (np.concatenate(row_best) * rows).sum(), (column_best * columns).sum()


def _unit_vectors(model: Model, vectors: Vectors, offsets: NDArray[np.int64]) -> list[Vectors]:
    scaled = np.empty_like(vectors)  # a copy, so that ONNX Runtime gets its memory back
    if not normalize_rows(vectors, scaled):
        raise model.not_finite()
    return np.split(scaled, offsets[1:-1])


def _stitch(parts: list[Vectors], windows: list[Window]) -> Vectors:
    return np.concatenate([part[window.own] for part, window in zip(parts, windows, strict=True)])


def _cosines(a: Vectors, b: Vectors, model: Model) -> Vectors:
    if len(a) * len(b) >= LARGE_PRODUCT:
        return model.encoder.products(a, b)
    cosines = np.empty((len(a), len(b)), np.float32)
    dot_products(a, b, cosines)
    return cosines
