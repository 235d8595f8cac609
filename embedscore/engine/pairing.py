"""Chooses the pairs of texts that a metric compares, and gathers its scores of them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embedscore.backends.base import Capacity, Floats
from embedscore.engine.chunks import Chunk, Chunker, Distinct, Tokenizing
from embedscore.errors import EmbedScoreError
from embedscore.support.threads import run_all, run_beside
from embedscore.text.overflow import check_length
from embedscore.text.rows import Row

Flags = NDArray[np.bool_]
_MOST_TOKENS_TOGETHER = 1 << 18


class PairScores(NamedTuple):
    """What a metric makes of one chunk."""

    values: Floats  # a row for each pair, and a column for each of the metric's fields
    weighs: Flags  # for each text, whether it has anything to score


class Comparator(NamedTuple):
    """How a metric reads a text, and compares two."""

    tokenizing: Tokenizing
    compare: Callable[[Chunk], PairScores]  # may be called from several threads
    mirror: tuple[int, ...]  # for each field, the field that it becomes if the sides swap


class RowScores(NamedTuple):
    values: Floats  # the last axis has the metric's fields
    truncated: Flags
    empty: Flags
    weightless: int = 0  # how many of the empty rows have no blank side


def best_of_references(
    rows: Sequence[Row], comparator: Comparator, overflow: str, capacity: Capacity
) -> RowScores:
    """Each field's maximum over a row's references. A pair with a blank side scores 0."""
    best = np.full((len(rows), len(comparator.mirror)), -np.inf)
    is_scored = np.zeros(len(rows), bool)
    is_compared = np.zeros(len(rows), bool)
    adding = threading.Lock()

    def work(chunk: Chunk) -> None:
        values, weighs = comparator.compare(chunk)
        owners = np.array(chunk.rows, np.int64)
        with adding:
            np.maximum.at(best, owners, values)
            is_compared[owners] = True
            is_scored[owners[weighs[chunk.pairs].all(axis=1)]] = True

    chunks = Chunker(rows, comparator.tokenizing, capacity.chunk_tokens, overflow)
    if capacity.reads_ahead:
        _reading_ahead(work, iter(chunks))
    else:
        run_all(work, chunks, min(capacity.chunks_at_once, len(rows)))
    best[chunks.has_blank_pair] = np.maximum(best[chunks.has_blank_pair], 0.0)
    return RowScores(best, chunks.truncated, ~is_scored, int((is_compared & ~is_scored).sum()))


def _reading_ahead(work: Callable[[Chunk], None], chunks: Iterator[Chunk]) -> None:
    chunk = next(chunks)
    while not chunk.is_last:
        chunk = run_beside(partial(work, chunk), partial(next, chunks))
    work(chunk)


def each_with_each(texts: Sequence[str], comparator: Comparator, overflow: str) -> RowScores:
    """Square arrays, in which [i, j] has text i as the candidate and text j as the reference.

    Each distinct text is encoded once, and all their vectors are in memory together.
    """
    distinct = Distinct()
    codes = np.full(len(texts), -1)  # a blank keeps this, the index of a last row of zeros
    is_cut = np.zeros(len(texts), bool)
    for index, tokens in enumerate(map(comparator.tokenizing.one, texts)):
        if tokens is not None:
            check_length(tokens, overflow, index, None)
            codes[index] = distinct.add(tokens)
            is_cut[index] = tokens.truncated
        if distinct.size > _MOST_TOKENS_TOGETHER:
            raise EmbedScoreError(
                f"The texts have over {_MOST_TOKENS_TOGETHER:,} tokens together, the most that are "
                "compared each with each. Give fewer, or lower max_length."
            )

    packed = distinct.packed()
    left, right = np.triu_indices(len(packed))
    values, weighs = comparator.compare(Chunk(packed, np.stack([left, right], axis=1)))
    square = np.zeros((len(packed) + 1, len(packed) + 1, len(comparator.mirror)))
    square[left, right] = values
    square[right, left] = values[:, comparator.mirror]
    is_empty = ~np.append(weighs, False)[codes]
    return RowScores(
        square[np.ix_(codes, codes)], is_cut[:, None] | is_cut, is_empty[:, None] | is_empty
    )
