"""Raw precision, recall and F1 for the pairs of one chunk."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from embedscore.engine.encoder import Vectors
from embedscore.engine.tokens import offsets_of
from embedscore.engine.workers import run_all
from embedscore.kernels.matching import dot_products, normalize_rows, weighted_best
from embedscore.kernels.weights import token_weights
from embedscore.metrics.chunks import Chunk
from embedscore.metrics.idf import Weighting
from embedscore.metrics.model import Model

# From this many cosines a pair, ONNX Runtime's matrix product is faster than our kernel.
LARGE_PRODUCT = 128 * 128
_PAIRS_A_JOB = 16


def match_chunk(
    chunk: Chunk, model: Model, weighting: Weighting
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Each pair's three scores, and whether both its sides have any weight."""
    if not chunk.pairs:
        return np.empty((0, 3)), np.empty(0, bool)
    offsets = offsets_of(chunk.texts)
    spans = [slice(*ends) for ends in zip(offsets.tolist(), offsets[1:].tolist(), strict=False)]
    weights, totals = np.empty(offsets[-1]), np.empty(len(chunk.texts))
    ids = np.concatenate(chunk.texts)
    token_weights(ids, offsets, weighting.by_id, weighting.default, weights, totals)
    units = model.embed(chunk, partial(_unit_vectors, model))
    values = np.zeros((len(chunk.pairs), 3))

    def match(first: int) -> None:
        for index, (_, left, right) in enumerate(chunk.pairs[first : first + _PAIRS_A_JOB], first):
            cosines = _cosines(units[left], units[right], model)
            values[index, :2] = weighted_best(cosines, weights[spans[left]], weights[spans[right]])

    run_all(match, range(0, len(chunk.pairs), _PAIRS_A_JOB), model.encoder.threads)
    np.clip(values, -1.0, 1.0, out=values)  # rounding can lift a perfect match past 1
    precision, recall, f1 = values.T
    np.divide(2 * precision * recall, precision + recall, out=f1, where=precision + recall != 0)
    return values, (totals[np.array(chunk.pairs)[:, 1:]] > 0).all(axis=1)


def _unit_vectors(model: Model, vectors: Vectors, offsets: NDArray[np.int64]) -> list[Vectors]:
    scaled = np.empty_like(vectors)  # a copy, so that ONNX Runtime gets its memory back
    if not normalize_rows(vectors, scaled):
        raise model.not_finite()
    return np.split(scaled, offsets[1:-1])


def _cosines(a: Vectors, b: Vectors, model: Model) -> Vectors:
    if len(a) * len(b) >= LARGE_PRODUCT:
        return model.encoder.products(a, b)
    cosines = np.empty((len(a), len(b)), np.float32)
    dot_products(a, b, cosines)
    return cosines
